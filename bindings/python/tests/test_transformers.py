"""Models under attn_implementation="fattn" and "flash_attention_2" against their eager selves."""

import pytest
import torch
import transformers
from reference import assert_close, starts
from transformers import AutoModel, AutoModelForCausalLM, AutoTokenizer

import fattn.transformers

fattn.transformers.register()

SMALL = {
    "vocab_size": 64,
    "hidden_size": 128,
    "intermediate_size": 64,
    "num_hidden_layers": 2,
    "head_dim": 64,
}
SMALL |= {"num_attention_heads": 4, "num_key_value_heads": 2, "pad_token_id": 0, "eos_token_id": None}
CONFIGS = {
    "llama": {},
    "mistral": {"sliding_window": 5},
    "gemma2": {"sliding_window": 5, "attn_logit_softcapping": 0.5},
    "gpt_oss": {"sliding_window": 5, "num_local_experts": 2, "num_experts_per_tok": 2},
}


@pytest.fixture
def dtype(device):
    return torch.float32 if device == "cpu" else torch.float16


def small_model(name, dtype):
    config = transformers.AutoConfig.for_model(name, initializer_range=0.1, **SMALL, **CONFIGS[name])
    return AutoModelForCausalLM.from_config(config, dtype=dtype, experts_implementation="eager").eval()


def under(model, implementation, run):
    model.set_attn_implementation(implementation)
    assert model.config._attn_implementation == implementation
    return run()


def assert_as_eager(model, run, implementation="fattn"):
    """The whole model rounds many times, so 16 bits are compared at bf16's precision."""
    found, expected = (under(model, name, run) for name in (implementation, "eager"))
    assert_close(found, expected, torch.float32 if model.dtype == torch.float32 else torch.bfloat16)


def left_padded():
    mask = torch.arange(12) >= torch.tensor([[0], [4]])
    return {"input_ids": torch.randint(1, 64, (2, 12)) * mask, "attention_mask": mask.long()}


@pytest.mark.parametrize("name", CONFIGS)
@pytest.mark.parametrize("cache", ["dynamic", "static"])
def test_generate_with_left_padding(name, cache, dtype):
    model, batch = small_model(name, dtype), left_padded()
    options = {
        "max_new_tokens": 3,
        "output_logits": True,
        "return_dict_in_generate": True,
        "disable_compile": True,
    }
    # One forced token keeps a near tie from sending the two runs different ways.
    options |= {"cache_implementation": cache, "sequence_bias": [[[7], 1e3]]}
    assert_as_eager(model, lambda: model.generate(**batch, **options).logits)


@pytest.mark.parametrize("name", ["mistral", "gpt_oss"])
def test_training_gradients(name, dtype):
    model, ids = small_model(name, dtype), torch.randint(1, 64, (2, 12))
    weights = list(model.model.layers[0].self_attn.parameters())
    assert_as_eager(model, lambda: torch.autograd.grad(model(ids, labels=ids).loss, weights))


@pytest.mark.parametrize("boundaries", [False, True])
def test_flattened_batch(boundaries, dtype):
    model, ids = small_model("mistral", dtype), torch.randint(1, 64, (1, 12))
    batch = {"position_ids": torch.tensor([[*range(3), *range(9)]]), "use_cache": False}
    if boundaries:
        batch |= {"cu_seq_lens_q": starts(3, 9), "cu_seq_lens_k": starts(3, 9)}
    assert_as_eager(model, lambda: model(ids, **batch).logits)


@pytest.mark.slow
def test_model_compiles_whole(dtype):
    model, batch = small_model("mistral", dtype), left_padded()
    compiled, live = torch.compile(model, backend="aot_eager", fullgraph=True), batch["attention_mask"].bool()
    found = under(model, "fattn", lambda: compiled(**batch, use_cache=False).logits)
    assert_close(found[live], under(model, "eager", lambda: model(**batch).logits)[live])


def test_flash_attention_2(monkeypatch):
    if not torch.cuda.is_available():
        # transformers also wants a GPU that PyTorch can see. The rest of its checks run as they are.
        monkeypatch.setattr(transformers.utils.import_utils, "is_torch_cuda_available", lambda: True)
        transformers.utils.is_flash_attn_2_available.cache_clear()
        requirements = transformers.modeling_flash_attention_utils.FLASH_ATTENTION_COMPATIBILITY_MATRIX[2]
        monkeypatch.setitem(requirements, "supported_devices", ((lambda: True, "cpu"),))
    model, batch = small_model("mistral", torch.float16), left_padded()
    live = batch["attention_mask"].bool()
    assert_as_eager(model, lambda: model(**batch).logits[live], "flash_attention_2")


def pretrained(loader, name, dtype):
    return loader.from_pretrained(name, dtype=dtype, attn_implementation="fattn").requires_grad_(False)


@pytest.mark.slow
def test_bert_with_padding(dtype):
    name = "google-bert/bert-base-uncased"
    texts = ["Hello!", "The longer sentence leaves the other one padded."]
    batch = AutoTokenizer.from_pretrained(name)(texts, padding=True, return_tensors="pt")
    model = pretrained(AutoModel, name, dtype)
    assert_as_eager(model, lambda: model(**batch).last_hidden_state)


@pytest.mark.slow
def test_vit(dtype):
    model = pretrained(transformers.AutoModelForImageClassification, "google/vit-base-patch16-224", dtype)
    image = torch.rand(1, 3, 224, 224)
    assert_as_eager(model, lambda: model(image).logits)


@pytest.mark.slow
def test_smollm_generates_the_same_text(dtype):
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    tokenizer = AutoTokenizer.from_pretrained(name, padding_side="left")
    batch = tokenizer(
        ["One, two, three,", "The capital city of the country of France is"],
        padding=True,
        return_tensors="pt",
    )
    model = pretrained(AutoModelForCausalLM, name, dtype)
    found, expected = (
        under(model, way, lambda: model.generate(**batch, max_new_tokens=8)) for way in ("fattn", "eager")
    )
    assert torch.equal(found, expected)
