"""Gemmini's configuration registers. Only instructions touch them: a plain write would set none."""

from __future__ import annotations

from loopwright import Config
from loopwright.ir import ScalarType


def _register(name: str, **fields: ScalarType) -> Config:
    return Config(name, fields.items(), readwrite=False)


ConfigLoad = _register("ConfigLoad", src_stride=ScalarType.Stride)
ConfigLoad_id1 = _register("ConfigLoad_id1", src_stride=ScalarType.Stride)
ConfigLoad_id2 = _register("ConfigLoad_id2", src_stride=ScalarType.Stride)
ConfigLoadAcc = _register("ConfigLoadAcc", stride_set=ScalarType.Bool)
ConfigStore = _register(
    "ConfigStore", scale=ScalarType.F32, dst_stride=ScalarType.Stride, act=ScalarType.Bool
)
ConfigMatmul = _register("ConfigMatmul", done=ScalarType.Bool)

LOAD_UNITS = (ConfigLoad, ConfigLoad_id1, ConfigLoad_id2)
CONFIGS = (*LOAD_UNITS, ConfigLoadAcc, ConfigStore, ConfigMatmul)
