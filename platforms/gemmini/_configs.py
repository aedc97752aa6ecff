"""Gemmini's configuration registers. Only instructions touch them: a plain write would set none."""

from __future__ import annotations

from loopwright import config


@config(readwrite=False)
class ConfigLoad:
    src_stride: stride  # type: ignore[name-defined]


@config(readwrite=False)
class ConfigLoad_id1:
    src_stride: stride  # type: ignore[name-defined]


@config(readwrite=False)
class ConfigLoad_id2:
    src_stride: stride  # type: ignore[name-defined]


@config(readwrite=False)
class ConfigLoadAcc:
    stride_set: bool


@config(readwrite=False)
class ConfigStore:
    scale: f32  # type: ignore[name-defined]
    dst_stride: stride  # type: ignore[name-defined]
    act: bool


@config(readwrite=False)
class ConfigMatmul:
    done: bool


LOAD_UNITS = (ConfigLoad, ConfigLoad_id1, ConfigLoad_id2)
CONFIGS = (*LOAD_UNITS, ConfigLoadAcc, ConfigStore, ConfigMatmul)
