"""Checkpoints of the published layouts, with random weights and a vocabulary of w0 to w99."""

import pytest

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")
tokenizers = pytest.importorskip("tokenizers")

HHEM_INPUT = "<pad> Determine if the hypothesis is true given the premise?\n\nPremise: {}\n\nHypothesis: {}"
WINDOW = 43


def words(start, stop):
    return " ".join(f"w{n}" for n in range(start, stop))


def tokenizer_for(single, pair=None, **options):
    known = ["<pad>", "</s>", "<s>", "<unk>", *dict.fromkeys(HHEM_INPUT.split()[1:]), *words(0, 100).split()]
    core = tokenizers.Tokenizer(tokenizers.models.WordLevel({w: n for n, w in enumerate(known)}, "<unk>"))
    core.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    core.post_processor = tokenizers.processors.TemplateProcessing(single, pair, [("</s>", 1), ("<s>", 2)])
    specials = {"pad_token": "<pad>", "eos_token": "</s>", "bos_token": "<s>", "unk_token": "<unk>"}
    return transformers.PreTrainedTokenizerFast(tokenizer_object=core, **specials, **options)


class Tiny:
    """A checkpoint with random weights, and what transformers itself says of one unpadded input."""

    def __init__(self, kind, folder, model, tokenizer):
        self.kind, self.folder, self.model, self.tokenizer = kind, folder, model.eval(), tokenizer
        self.rubric = f"{kind},model={folder}"

    def __call__(self, premise, hypothesis):
        texts = (premise, hypothesis) if self.kind == "nli" else (HHEM_INPUT.format(premise, hypothesis),)
        with torch.inference_mode():
            logits = self.model(**self.tokenizer(*texts, return_tensors="pt")).logits[0]
        return float(logits.softmax(-1)[2] if self.kind == "nli" else logits[0].softmax(-1)[1])


def build_nli(folder, kind="deberta-v2", labels=("entailment", "neutral", "CONTRADICTION")):
    torch.manual_seed(0)
    size = {"hidden_size": 16, "intermediate_size": 32, "num_attention_heads": 2, "num_hidden_layers": 2}
    v3 = {"relative_attention": True, "share_att_key": True, "position_buckets": 16}
    v3 |= {"pos_att_type": ["p2c", "c2p"], "norm_rel_ebd": "layer_norm", "position_biased_input": False}
    config = transformers.AutoConfig.for_model(
        kind, vocab_size=128, initializer_range=0.4, max_position_embeddings=WINDOW, **size, **v3
    )
    config.id2label = dict(enumerate(labels))
    model = transformers.AutoModelForSequenceClassification.from_config(config)
    tokenizer = tokenizer_for("<s> $A </s>", "<s> $A </s> $B:1 </s>:1", model_max_length=WINDOW)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return Tiny("nli", folder, model, tokenizer)
