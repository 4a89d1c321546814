from .classifier.features import MotifFeatures
from .classifier.validation import cross_validate
from .discovery import discover
from .enrichment.result import EnrichedMotif, Enrichment
from .enrichment.run import enrich
from .result import Motif, MotifResult
from .scanning import scan
from .search.strings import Strings

__all__ = [
    "EnrichedMotif", "Enrichment", "Motif", "MotifFeatures", "MotifResult", "Strings",
    "cross_validate", "discover", "enrich", "scan",
]  # fmt: skip
