"""Every claim of the papers, as a difference that the records can measure, with its verdict.

Each module here is a topic. Its functions yield the claims of one subject.
"""

from lossbook.evidence.claims import features, office
from lossbook.evidence.claims.claim import Claim, table

__all__ = ["Claim", "features", "office", "table"]
