"""Agreement and consensus from files: a table `item,annotator,label`, or label files with annotators."""

from .merged import Merged, consensus
from .report import agreement

__all__ = ["Merged", "agreement", "consensus"]
