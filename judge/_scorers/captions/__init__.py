"""Measures of overlap between a caption and its references.

`bleu`, `rouge-l`, `cider` and `meteor` equal the official COCO scorer, pycocoevalcap 1.2. They and `unigram`
read the words that `tokenizer` gives. `tuple-f1` reads a parse instead.
"""
