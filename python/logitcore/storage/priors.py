"""Serialization of the registered priors."""

from dataclasses import fields
from typing import Any

from logitcore.priors import Prior
from logitcore.priors.registry import PRIOR_CLASS_BY_KIND
from logitcore.storage.archive import Record


def build_prior_record(prior: Prior) -> Record:
    kind = next((kind for kind, cls in PRIOR_CLASS_BY_KIND.items() if cls is type(prior)), None)
    if kind is None:
        raise ValueError(f"cannot save prior={prior!r}, as its class lacks @register_prior")
    # `register_prior` guarantees that the field names equal the format's literal keys.
    arguments = {field.name: getattr(prior, field.name) for field in fields(prior)}
    return {"kind": kind, "arguments": {k: _encode_argument(v) for k, v in arguments.items()}}


def read_prior(record: Record) -> Prior:
    """Rebuild a prior. The keys are validated here, and the values by its constructor."""
    if (prior_class := PRIOR_CLASS_BY_KIND.get(record["kind"])) is None:
        raise ValueError(f"the prior's kind {record['kind']!r} is unknown")
    keys = {field.name for field in fields(prior_class)}
    if record.keys() != {"kind", "arguments"} or record["arguments"].keys() != keys:
        raise ValueError(f"the record of the prior {record['kind']} has the wrong keys")
    return prior_class(**{key: _read_argument(record["arguments"][key]) for key in keys})


def _encode_argument(value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(map(_encode_argument, value))
    return build_prior_record(value) if isinstance(value, Prior) else value


def _read_argument(value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(map(_read_argument, value))
    is_nested_prior = isinstance(value, dict) and isinstance(value.get("arguments"), dict)
    return read_prior(value) if is_nested_prior else value
