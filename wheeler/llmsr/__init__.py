"""LLM-SR's specifications and problem folders. Only `api/llmsr.py` imports this package."""

from wheeler.llmsr.specification import Specification
from wheeler.llmsr.test_sets import TestSets

__all__ = ["Specification", "TestSets"]
