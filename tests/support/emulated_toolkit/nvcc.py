"""Takes the place of nvcc, so that what is meant for a GPU runs on the emulator."""

import shutil
import sys
from pathlib import Path

from loopwright import BuildError
from loopwright.platforms.cuda.emulator._toolchain import compile_cuda

if "--version" in sys.argv:
    print("the emulator")
    sys.exit()

paths = [Path(sys.argv[1]), *Path().glob("*.cu"), *Path().glob("*.h")]
if "-lcublas" in sys.argv:
    paths.append(Path(__file__).with_name("cublas_v2.h"))
(arch,) = (word for word in sys.argv if word.startswith("-arch=sm_"))
try:
    library = compile_cuda("nvcc", {p.name: p.read_text() for p in paths}, int(arch[9:]))
except BuildError as error:
    sys.exit(error.message)
shutil.copyfile(library, sys.argv[sys.argv.index("-o") + 1])
