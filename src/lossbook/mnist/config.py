from lossbook.config import MnistConfig as Config

__all__ = ["Config"]
