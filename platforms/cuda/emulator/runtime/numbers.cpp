// The number formats of tensor cores, and the product of two small matrices.
namespace lw_emulator {

constexpr int bits_of(Type type) {
    return type == Type::s8 || type == Type::u8 ? 8 : type == Type::f16 || type == Type::bf16 ? 16 : 32;
}

LW_INLINE static float from_f16(uint32_t bits) {
    const uint32_t sign = (bits & 0x8000) << 16, rest = bits & 0x7fff;
    const float subnormal = float(rest) * 0x1p-24f;
    const uint32_t rebiased = (rest << 13) + (rest < 0x7c00 ? 112u << 23 : 224u << 23);
    return bit_cast<float>(sign | (rest < 0x400 ? bit_cast<uint32_t>(subnormal) : rebiased));
}

float widen(Type type, uint16_t bits) {
    return type == Type::f16 ? from_f16(bits) : bit_cast<float>(uint32_t(bits) << 16);
}

// To nearest, ties to even.
uint16_t narrow(Type type, double value) {
    if (value != value) return 0x7fff;
    const int fraction_bits = type == Type::f16 ? 10 : 7, bias = type == Type::f16 ? 15 : 127;
    const uint64_t bits = bit_cast<uint64_t>(value);
    const uint16_t sign = bits >> 63 << 15, infinity = (2 * bias + 1) << fraction_bits;
    const int exponent = std::max(int(bits >> 52 & 0x7ff) - 1023, 1 - bias);
    if (exponent > bias) return sign | infinity;
    const double scale = bit_cast<double>(uint64_t(1023 + fraction_bits - exponent) << 52);
    const int units = __builtin_fabs(value) * scale + 0x1p52 - 0x1p52;
    return sign | (((exponent + bias - 1) << fraction_bits) + units);  // A carry is the next power.
}

// To nearest, ties away from zero.
uint32_t round_to_tf32(uint32_t bits) {
    return (bits & 0x7fffffff) > 0x7f800000 ? 0x7fffe000 : (bits + 0x1000) & ~0x1fffu;
}

// A double holds any element, and any sum of 8-bit products, exactly.
LW_INLINE static double decode(Type type, uint32_t bits) {
    switch (type) {
        case Type::f16: return from_f16(bits);
        case Type::bf16: return bit_cast<float>(bits << 16);
        case Type::tf32: return bit_cast<float>(bits & ~0x1fffu);
        case Type::f32: return bit_cast<float>(bits);
        case Type::s8: return int8_t(bits);
        case Type::u8: return uint8_t(bits);
        default: return int32_t(bits);
    }
}

LW_INLINE static uint32_t encode_sum(Type type, double sum, bool saturates) {
    if (type == Type::f32) return bit_cast<uint32_t>(float(sum));
    if (type == Type::f16) return narrow(type, sum);
    return int64_t(saturates ? std::clamp<double>(sum, INT32_MIN, INT32_MAX) : sum);
}

// Call `work` with the type as a constant, so that its loops are compiled for each.
template <class Work> LW_INLINE static void for_type(Type type, Work work) {
#define LW_CASE(name) case Type::name: return work(std::integral_constant<Type, Type::name>())
    switch (type) {
        LW_CASE(f16);
        LW_CASE(bf16);
        LW_CASE(tf32);
        LW_CASE(f32);
        LW_CASE(s8);
        LW_CASE(u8);
        LW_CASE(s32);
    }
}

struct Matrix {
    double at[32][32];
};

// `columns` is a multiple of 8.
static void multiply_into(Matrix &sums, const Matrix &a, const Matrix &b, int rows, int columns,
                          int depth) {
    for (int row = 0; row < rows; row++)
        for (int first = 0; first < columns; first += 8) {
            double strip[8];
            std::copy_n(&sums.at[row][first], 8, strip);
            for (int k = 0; k < depth; k++)
#pragma GCC unroll 8
                for (int j = 0; j < 8; j++) strip[j] += a.at[row][k] * b.at[k][first + j];
            std::copy_n(strip, 8, &sums.at[row][first]);
        }
}

}  // namespace lw_emulator
