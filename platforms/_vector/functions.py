"""The math functions, as polynomials that every instruction set shares."""

from __future__ import annotations

from .spelling import Spellings, Vector, by_lanes

# The greatest error in f32 and in f64, in units of the last place of the true result.
ULPS = {
    "exp": (4, 2),
    "expf": (4, 2),
    "exp2": (3, 2),
    "log": (2, 2),
    "log2": (3, 3),
    "sin": (3, 3),
    "cos": (3, 3),
    "tanh": (3, 3),
    "sigmoid": (6, 4),
    "pow": (8, 32),
}

# Minimax coefficients for the relative error, lowest power first, in f32 and in f64.
_POLYNOMIALS = {
    # (e^r - 1) / r, for |r| <= log(2) / 2
    "exp_series": (
        "0.999999708 0.49999147 0.166676338 4.18983096e-2 8.29058357e-3",
        """1.0 0.50000000000000126 0.16666666666666217 4.1666666666517025e-2 8.3333333335498069e-3
        1.3888888946609167e-3 1.9841269436914813e-4 2.4801490331628242e-5 2.755762610929824e-6
        2.7631154904090617e-7 2.4991795340723131e-8""",
    ),
    # (2 atanh(s) / s - 2) / s^2 in s^2, for |s| <= 3 - 2 sqrt(2)
    "log_series": (
        "0.666667765 0.399775217 0.298723094",
        """0.66666666666667346 0.39999999999413144 0.28571428742763708 0.22222198531287211
        0.18183566664328285 0.15313986840020585 0.14796624279962081""",
    ),
    # (sin(r) / r - 1) / r^2 in r^2, for |r| a little beyond pi / 2
    "sin_series": (
        "-0.166666593 8.33305799e-3 -1.98089592e-4 2.60428235e-6",
        """-0.16666666666666665 8.3333333333331841e-3 -1.9841269841205424e-4 2.7557319210471842e-6
        -2.5052106810592102e-8 1.6058936518727849e-10 -7.6429070871660522e-13
        2.7202718734307987e-15""",
    ),
    # (tanh(x) / x - 1) / x^2 in x^2, for |x| <= 0.625
    "tanh_series": (
        "-0.333332839 0.133314913 -5.37434978e-2 2.0650586e-2 -5.7170433e-3",
        """-0.33333333333333314 0.1333333333332989 -5.396825396613454e-2 2.186948847065713e-2
        -8.8632343415476371e-3 3.5921142716970618e-3 -1.4557276192337026e-3 5.8945863258734406e-4
        -2.37030150090613e-4 9.1589853842426193e-5 -3.0218020351346834e-5 6.0556579970962334e-6""",
    ),
}

# A constant in several parts is their sum.
_CONSTANTS = {
    "FRACTION_BITS": ("23", "52"),
    "BIAS": ("127", "1023"),
    "LEAST_NORMAL": ("0x1p-126f", "0x1p-1022"),
    # Adding it rounds to an integer, and leaves that integer in the low bits.
    "ROUNDER": ("0x1.8p23f", "0x1.8p52"),
    "LOG2_E": ("1.44269502f", "1.4426950408889634"),
    "LN2_1": ("0.693147182f", "0.6931471805599453"),
    "LN2_2": ("-1.90465421e-9f", "2.3190468138462996e-17"),
    "PI_1": ("3.14159274f", "3.141592653589793"),
    "PI_2": ("-8.74227766e-8f", "1.2246467991473532e-16"),
    "PI_3": ("-3.43024902e-15f", "-2.994769810131746e-33"),
    # Within the first, e^x is a normal number; beyond the second, it is 0 or infinite.
    "EXP_NEAR": ("86.5f", "707.0"),
    "EXP_FAR": ("105.0f", "747.0"),
    "EXP2_FAR": ("152.0f", "1077.0"),
    "SIN_NEAR": ("32768.0f", "1e9"),
}

_SHARED = {
    # Is it greater in magnitude, or NaN?
    "beyond": "$i.gt($as_signed($abs($0)), $as_signed($all($1)))",
    "sign_of": "$i.and($as_signed($0), $as_signed($all(-0.0)))",
    "flip": "$of_signed($i.xor($as_signed($0), $1))",
    "two_to": "$of_signed($i.shl_by($i.add($0, $i.all($BIAS)), $FRACTION_BITS))",
    "scale": """
        $V $self($V x, $V rounded) {
            /* In two steps, since the power of two may not be a normal number. */
            const $i.V n = $i.sub($as_signed(rounded), $as_signed($all($ROUNDER)));
            const $i.V half = $i.shr_by(n, 1);
            return $mul($mul(x, $two_to(half)), $two_to($i.sub(n, half)));
        }""",
}

_EXPONENTIALS = {
    "exp_fraction": """
        $V $self($V x, $V rounded) {
            const $V n = $sub(rounded, $all($ROUNDER));
            const $V r = $fma(n, $all(-($LN2_2)), $fma(n, $all(-$LN2_1), x));
            return $fma($exp_series(r), r, $all(1));
        }""",
    "exp_near": """
        $V $self($V x) {
            const $V rounded = $fma(x, $all($LOG2_E), $all($ROUNDER));
            const $i.V exponent = $i.shl_by($as_signed(rounded), $FRACTION_BITS);
            return $of_signed($i.add($as_signed($exp_fraction(x, rounded)), exponent));
        }""",
    "exp_far": """
        __attribute__((always_inline)) $V $self($V x) {
            x = $clamp(x, -$EXP_FAR, $EXP_FAR);
            const $V rounded = $fma(x, $all($LOG2_E), $all($ROUNDER));
            return $scale($exp_fraction(x, rounded), rounded);
        }""",
    "exp": """
        __attribute__((always_inline)) $V $self($V x) {
            if (__builtin_expect($any($beyond(x, $EXP_NEAR)), 0)) return $exp_far(x);
            return $exp_near(x);
        }""",
    "expf": "$exp($0)",
    "exp2": """
        $V $self($V x) {
            x = $clamp(x, -$EXP2_FAR, $EXP2_FAR);
            const $V rounded = $add(x, $all($ROUNDER));
            const $V r = $mul($sub(x, $sub(rounded, $all($ROUNDER))), $all($LN2_1));
            return $scale($fma($exp_series(r), r, $all(1)), rounded);
        }""",
    "sigmoid": "$reciprocal($add($all(1), $exp($neg($0))))",
    "tanh": """
        $V $self($V x) {
            const $V a = $clamp($abs(x), 0, 20), z = $mul(a, a);
            const $V small = $fma($mul(a, z), $tanh_series(z), a);
            const $V large = $sub($all(1), $div($all(2), $add($exp_near($add(a, a)), $all(1))));
            return $flip($where($ge(a, $all(0.625)), large, small), $sign_of(x));
        }""",
}

# Estrin's scheme shortens the chain of dependent steps, which is what bounds softmax. In f32 only
# the linear term needs the second part of log(2).
_EXP_FRACTION_F32 = """
    $V $self($V x, $V rounded) {{
        const $V n = $sub(rounded, $all($ROUNDER)), r = $fma(n, $all(-$LN2_1), x), z = $mul(r, r);
        const $V linear = $fma($all({0}), $fma(n, $all(-($LN2_2)), r), $all(1));
        const $V low = $fma($all({2}), r, $all({1}));
        const $V high = $fma($all({4}), r, $all({3}));
        return $fma($fma(high, z, low), z, linear);
    }}""".format(*_POLYNOMIALS["exp_series"][0].split())

_LOGARITHMS = {
    "split": """
        $V $self($V x, $V *e) {
            /* A positive, finite x is (1 + result) * 2^e, with the first factor nearest to 1. */
            const $M is_tiny = $lt(x, $all($LEAST_NORMAL));
            const $i.V bits = $as_signed($where(is_tiny, $mul(x, $all(0x1p60)), x));
            const $i.V n = $i.shr_by($i.sub(bits, $as_signed($all(0.70710678))), $FRACTION_BITS);
            const $V rounded = $of_signed($i.add(n, $as_signed($all($ROUNDER))));
            *e = $sub(rounded, $where(is_tiny, $all($ROUNDER + 60), $all($ROUNDER)));
            return $sub($of_signed($i.sub(bits, $i.shl_by(n, $FRACTION_BITS))), $all(1));
        }""",
    "log1p_near": """
        $V $self($V f) {
            const $V s = $div(f, $add(f, $all(2))), z = $mul(s, s);
            return $fnma(s, $fnma(z, $log_series(z), f), f);
        }""",
    "log_edges": """
        $V $self($V x, $V usual) {
            const $V positive = $where($lt(x, $all(INFINITY)), usual, x);
            const $V other = $where($eq(x, $zero), $all(-INFINITY), $all(NAN));
            return $where($gt(x, $zero), positive, other);
        }""",
    "log": """
        $V $self($V x) {
            $V e;
            const $V fraction = $log1p_near($split(x, &e));
            return $log_edges(x, $fma(e, $all($LN2_1), $fma(e, $all($LN2_2), fraction)));
        }""",
    "log2": """
        $V $self($V x) {
            $V e;
            const $V fraction = $log1p_near($split(x, &e));
            return $log_edges(x, $fma(fraction, $all($LOG2_E), e));
        }""",
    "pow": """
        $V $self($V x, $V y) {
            /* exp(y log x), with each `_low` the error of the value that it is named for. */
            $V e;
            const $V f = $split(x, &e), d = $add(f, $all(2)), s = $div(f, d), z = $mul(s, s);
            const $V t = $add(s, s), s_low = $div($fnma(s, f, $sub(f, t)), d);
            const $V t_low = $mul(s_low, $fma(z, $all(2), $all(2)));
            const $V rest = $fma($mul(s, z), $log_series(z), t_low);
            const $V u = $add(t, rest), u_low = $sub(rest, $sub(u, t));
            const $V a = $mul(e, $all($LN2_1));
            const $V a_low = $fma(e, $all($LN2_2), $fms(e, $all($LN2_1), a));
            const $V l = $add(a, u), l_low = $add($sub(u, $sub(l, a)), $add(u_low, a_low));
            const $V w = $mul(y, l), w_low = $fma(y, l_low, $fms(y, l, w));
            const $V power = $exp_near(w), usual = $fma(power, w_low, power);
            const $M is_finite = $both($gt(x, $zero), $lt(x, $all(INFINITY)));
            const $M is_odd = $either($not(is_finite), $beyond(w, $EXP_NEAR));
            return $any(is_odd) ? $where(is_odd, $libm_pow(x, y), usual) : usual;
        }""",
}

_TRIGONOMETRIC = {
    "sin_less": """
        $V $self($V x, $V turns, $V rounded) {
            /* sin(x - turns pi), negated if `rounded` holds an odd number */
            $V r = $fnma(turns, $all($PI_1), x);
            r = $fnma(turns, $all($PI_3), $fnma(turns, $all($PI_2), r));
            const $V z = $mul(r, r), sine = $clamp($fma($mul(r, z), $sin_series(z), r), -1, 1);
            return $flip(sine, $i.shl_by($as_signed(rounded), $BITS - 1));
        }""",
    "sin": """
        $V $self($V x) {
            const $V a = $abs(x), rounded = $fma(a, $all(1 / $PI_1), $all($ROUNDER));
            const $V turns = $sub(rounded, $all($ROUNDER));
            const $V near = $flip($sin_less(a, turns, rounded), $sign_of(x));
            const $M is_far = $beyond(x, $SIN_NEAR);
            return $any(is_far) ? $where(is_far, $libm_sin(x), near) : near;
        }""",
    "cos": """
        $V $self($V x) {
            const $V rounded = $add($fma(x, $all(1 / $PI_1), $all(0.5)), $all($ROUNDER));
            const $V near = $sin_less(x, $sub($sub(rounded, $all($ROUNDER)), $all(0.5)), rounded);
            const $M is_far = $beyond(x, $SIN_NEAR);
            return $any(is_far) ? $where(is_far, $libm_cos(x), near) : near;
        }""",
    "libm_sin": by_lanes("sin$f(xs[i])", "x"),
    "libm_cos": by_lanes("cos$f(xs[i])", "x"),
    "libm_pow": by_lanes("pow$f(xs[i], ys[i])"),
}


def _horner(coefficients: str) -> str:
    highest, *others = reversed(coefficients.split())
    steps = [f"$V y = $all({highest});", *(f"y = $fma(y, x, $all({c}));" for c in others)]
    return "\n    ".join(["$V $self($V x) {", *steps, "return y;"]) + "\n}"


def spellings(v: Vector) -> Spellings:
    column = v.bits == 64
    table = {name: values[column] for name, values in _CONSTANTS.items()}
    table |= {name: _horner(values[column]) for name, values in _POLYNOMIALS.items()}
    table |= _SHARED | _EXPONENTIALS | _LOGARITHMS | _TRIGONOMETRIC
    return table if v.bits == 64 else table | {"exp_fraction": _EXP_FRACTION_F32}
