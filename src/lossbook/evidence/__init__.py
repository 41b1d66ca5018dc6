"""Studies that are too long for a build, their records, and the verdicts drawn from them.

This is only the machinery. The studies and claims themselves are a book's, in `book/studies/`.
"""

from lossbook.evidence import records
from lossbook.evidence.claim import Claim, Comparison, compare, compare_seeds, verdicts
from lossbook.evidence.records import published
from lossbook.evidence.topics import grid, topic

__all__ = [
    "Claim",
    "Comparison",
    "compare",
    "compare_seeds",
    "grid",
    "published",
    "records",
    "topic",
    "verdicts",
]
