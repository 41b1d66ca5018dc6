from lossbook.config import OsdaConfig as Config

__all__ = ["Config"]
