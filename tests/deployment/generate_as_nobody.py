"""Generates from a small random model through transformers, as another user. Usage: CONFIG_FOLDER"""

import os
import sys

import torch
from transformers import AutoConfig, AutoModelForCausalLM

import fattn
import fattn.transformers

fattn.transformers.register()
torch.manual_seed(0)
config = AutoConfig.from_pretrained(sys.argv[1])
model = AutoModelForCausalLM.from_config(config, attn_implementation="fattn").eval()


def first_logits():
    for lengths in ([5], [150, 40, 131]):
        mask = torch.arange(max(lengths)).flip(0) < torch.tensor(lengths)[:, None]
        tokens = torch.arange(mask.numel()).reshape(mask.shape) % 60 + 3
        options = {"max_new_tokens": 2, "output_logits": True, "return_dict_in_generate": True}
        yield model.generate(tokens, attention_mask=mask.long(), **options).logits[0]


# The CPU's turn also imports all that is needed, while the environment is still readable.
expected = list(first_logits())
os.setgroups([])
os.setgid(65534)
os.setuid(65534)
fattn.set_default_device("hip:0")
torch.testing.assert_close(list(first_logits()), expected, atol=0.02, rtol=0.02)
