"""Rubrics: a Jinja template with TOML front matter, and a JSON schema."""

from judge._rubric.reply import Invalid
from judge._rubric.rubric import Rubric
from judge._rubric.scale import Scale
from judge._rubric.sources import Sources, built_in_rubrics
from judge._rubric.spec import Spec

__all__ = ["Invalid", "Rubric", "Scale", "Sources", "Spec", "built_in_rubrics"]
