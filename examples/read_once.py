"""Makes LoRA training affordable on a CPU, by reading each prompt once, with no adapter.

The adapter then acts only from the assistant's header on, which PEFT calls activated LoRA. A
prompt needs no gradient, the members of a group share it, and all prompts share the instruction.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache, wraps
from itertools import takewhile
from typing import Any

import torch
from peft import PeftModel
from torch import Tensor
from transformers import DynamicCache

REMEMBERED = 32  # prompts; at least the patients of one batch


def _fill(cache: DynamicCache, states: Tensor) -> DynamicCache:
    """`states` is layers, by key or value, by rows, by heads, by tokens, by features."""
    for layer, (keys, values) in enumerate(states):
        cache.update(keys, values, layer)
    return cache


class Reader:
    """Gives the frozen model's keys and values for a prompt."""

    def __init__(self, model: PeftModel) -> None:
        self._model, self._last, self._states = model, (), torch.empty(0)
        self.read = lru_cache(REMEMBERED)(self._read)

    @torch.no_grad()
    def _read(self, prompt: tuple[int, ...]) -> Tensor:
        known = sum(takewhile(bool, map(int.__eq__, self._last, prompt[:-1])))
        cache = _fill(DynamicCache(), self._states[..., :known, :]) if known else DynamicCache()
        new = torch.tensor([prompt[known:]], device=self._model.device)
        with self._model.disable_adapter():
            self._model.get_decoder()(input_ids=new, cache=cache, use_cache=True)
        self._last = prompt
        self._states = torch.stack([torch.stack([each.keys, each.values]) for each in cache.layers])
        return self._states


@contextmanager
def read_once(model: PeftModel, header: list[int], reader: Reader) -> Iterator[None]:
    """Batches must be padded on the left, so that `header` starts in one column."""
    inner = model.get_base_model()
    forward = inner.forward

    @wraps(forward)
    def skip_the_prompt(input_ids: Tensor, attention_mask: Tensor, **named: Any) -> Any:
        cache, labels = named.get("cache"), named.get("labels")
        if cache is not None and cache.get_seq_length():
            return forward(input_ids=input_ids, attention_mask=attention_mask, **named)
        windows = input_ids.unfold(1, len(header), 1) == input_ids.new_tensor(header)
        start = int(windows.all(2).all(0).nonzero().max())
        # Up to `end`, no output is needed, so equal rows are run as one.
        end = input_ids.shape[1] - 1
        if labels is not None:
            end = int((labels != -100).any(0).nonzero().min()) - 1
            named["labels"] = labels[:, end:]
        both = torch.stack([input_ids[:, :end], attention_mask[:, :end]], 1)
        distinct, places = both.unique(dim=0, return_inverse=True)
        ids, mask = distinct.unbind(1)
        prompts = [row[:start][shown[:start] == 1] for row, shown in zip(ids, mask, strict=True)]
        states = [reader.read(tuple(prompt.tolist())) for prompt in prompts]
        padded = [torch.nn.functional.pad(s, (0, 0, start - s.shape[-2], 0)) for s in states]
        cache = _fill(DynamicCache() if cache is None else cache, torch.cat(padded, 2))
        inner.get_decoder()(
            input_ids=ids[:, start:],
            attention_mask=mask,
            position_ids=mask.cumsum(1)[:, start:] - 1,
            cache=cache,
        )
        cache.batch_select_indices(places)
        named |= {"cache": cache, "position_ids": attention_mask.cumsum(1)[:, end:] - 1}
        return forward(input_ids=input_ids[:, end:], attention_mask=attention_mask, **named)

    inner.forward = skip_the_prompt
    try:
        yield
    finally:
        inner.forward = forward
