"""Random lines like those of scheduled procs, and the layout that yapf gives them."""

import random

from yapf.yapflib.yapf_api import FormatCode

LOOPS = "i j k io ii jo ji ko ki i0 i1 lane x y ky kx row col_o tile_i".split()
SIZES = "N M K n m H W CI channels batch_size out_dim".split()
BUFFERS = "A B C x out acc a_reg B_panel image weights input_tile result_1 C_reg blur_x".split()
CALLEES = """f tile_6 mm256_loadu_ps mm256_fmadd_ps mm512_mask_storeu_ps ld_i8_block_id1
    neon_vfmadd_4xf32_4xf32 sgemm_kernel_avx512_6x4 avx2_reduce_add_wide_ps matmul""".split()
MEMORIES = "DRAM DRAM DRAM AVX2 DRAM_STACK GEMM_SCRATCH".split()
TYPES = "f32 f32 f64 i8 ui16 R".split()
KINDS = ["signature", "call", "assignment", "window", "allocation", "loop", "branch", "assertion"]


class Lines(random.Random):
    def some(self, part, low, high, separator=", "):
        return separator.join(part() for _ in range(self.randint(low, high)))

    def one(self, *forms):
        """A form, with a random loop `{i}`, size `{n}`, constant `{c}` and buffer `{x}`."""
        i, n, x = self.choice(LOOPS), self.choice(SIZES), self.choice(BUFFERS)
        return self.choice(forms).format(i=i, n=n, x=x, c=self.choice([2, 4, 6, 8, 16, 256]))

    def index(self):
        forms = ["{i}"] * 6 + ["{c} * {i}"] * 4 + ["{c}", "{n} / {c} * {c}", "{c} * ({n} / {c})"]
        return self.some(lambda: self.one(*forms), 1, self.choice([1, 2, 3]), " + ")

    def extent(self):
        return self.one("{n}", "{n}", "{c}", "{n} + {c}", "({n} + 7) / {c}", "{n} % {c}", "{n} - 1")

    def subscript(self):
        start = self.index()
        return self.one(start, start, "0:{c}", f"{start}:{start} + {{c}}")

    def view(self):
        return f"{self.choice(BUFFERS)}[{self.some(self.subscript, 1, 3)}]"

    def element(self):
        return f"{self.choice(BUFFERS)}[{self.some(self.index, 1, 4)}]"

    def operand(self):
        if self.random() < 0.75:
            return self.element()
        a, b = self.element(), self.element()
        calls = [f"relu({a})", f"f32({a})", f"max({a}, 0.0)", f"select({a}, 0.0, {b}, 1.0)"]
        return self.one("{x}", "0.5", f"-{a}", f"({a} + {b})", *calls)

    def test(self):
        forms = ["stride({x}, 1) == 1", "{n} % {c} == 0", f"{self.index()} < {self.extent()}"]
        return self.one(*forms, forms[-1], f"({forms[1]} or {forms[2]})")

    def parameter(self):
        element, memory = self.choice(TYPES), self.choice(MEMORIES)
        tensor = f"[{self.some(self.extent, 1, 3)}] @ {memory}"
        tensors = [f"{{x}}: {element}{tensor}", f"{{x}}: [{element}]{tensor}"]
        return self.one("{n}: size", "{n}: size", "{x}: f32 @ DRAM", *tensors, *tensors)

    def signature(self):
        return f"def {self.choice(CALLEES)}({self.some(self.parameter, 2, 9)}):"

    def call(self):
        def argument():
            return self.choice([self.view, self.view, self.view, self.extent])()

        return f"{self.choice(CALLEES)}({self.some(argument, 1, 5)})"

    def assignment(self):
        value = self.some(self.operand, 1, 3, self.choice([" + ", " * "]))
        return f"{self.element()} {self.choice(['=', '+='])} {value}"

    def window(self):
        return f"{self.choice(BUFFERS)} = {self.view()}"

    def allocation(self):
        return self.one(f"{{x}}: f32[{self.some(self.extent, 1, 5)}] @ {self.choice(MEMORIES)}")

    def loop(self):
        hi = self.one(self.extent(), f"min({{c}}, {self.extent()} - {self.index()})", self.index())
        return self.one(f"for {{i}} in seq({self.one('0', '0', self.index())}, {hi}):")

    def branch(self):
        return f"if {self.some(self.test, 1, 4, ' and ')}:"

    def assertion(self):
        return f"assert {self.some(self.test, 1, 5, ' and ')}"


def long_lines(kind, count, seed=0):
    """Pairs of a text and its depth, none of which fits in a line."""
    lines, found = Lines(seed), []
    while len(found) < count:
        text = getattr(lines, kind)()
        depth = {"signature": 0, "assertion": 1}.get(kind, lines.randint(1, 11))
        if 4 * depth + len(text) > 79:
            found.append((text, depth))
    return found


def in_context(line, depth):
    """A program in which an indented line stands at its depth."""
    above = [f"{'    ' * k}if a:" for k in range(depth)]
    return "\n".join([*above, line, *["    " * (depth + 1) + "pass"] * line.endswith(":")])


def yapf_layout(text, depth):
    program = in_context("    " * depth + text, depth)
    lines = FormatCode(program, style_config="pep8")[0].splitlines()[depth:]
    return "\n".join(line for line in lines if line.strip() not in ("", "pass"))
