"""Names that emitted code must not declare."""

from __future__ import annotations

import re

_KEYWORDS = """
    alignas alignof and and_eq asm auto bitand bitor bool break case catch char class co_await
    co_return co_yield compl concept const const_cast consteval constexpr constinit continue
    decltype default delete do double dynamic_cast else enum explicit export extern false float for
    friend goto if inline int long mutable namespace new noexcept not not_eq nullptr operator or
    or_eq private protected public register reinterpret_cast requires restrict return short signed
    sizeof static static_assert static_cast struct switch template this thread_local throw true try
    typedef typeid typename typeof typeof_unqual union unsigned using virtual void volatile while
    xor xor_eq
    blockDim blockIdx dim3 gridDim threadIdx warpSize
"""

_MACROS = """
    BIG_ENDIAN BUFSIZ BYTE_ORDER CHAR_BIT EDOM EILSEQ EOF ERANGE I INFINITY LITTLE_ENDIAN MAXFLOAT
    NAN NDEBUG NFDBITS NULL P_tmpdir PDP_ENDIAN WCONTINUED WEXITED WNOHANG WNOWAIT WSTOPPED
    WUNTRACED complex errno i386 imaginary linux math_errhandling noreturn stderr stdin stdout sun
    unix
"""

# What emitted statements call, and so what a local variable must not hide.
_CALLED = "abort ctxt free free_dram main malloc malloc_dram"
_CALLED_MATH = "ceil cos exp exp2 fabs floor fma fmod log log2 pow sin sqrt tanh trunc"

_MATH = """
    acos acosh asin asinh atan atan2 atanh cabs cacos cacosh canonicalize carg casin casinh catan
    catanh cbrt ccos ccosh cexp cimag clog clog10 conj copysign cosh cpow cproj creal csin csinh
    csqrt ctan ctanh dadd ddiv dfma dmul drem dsqrt dsub erf erfc exp10 expm1 fadd fdim fdiv ffma
    finite fmax fmaximum fmaxmag fmin fminimum fminmag fmul frexp fromfp fromfpx fsqrt fsub gamma
    getpayload hypot ilogb isinf isnan j0 j1 jn ldexp lgamma llogb llrint llround log10 log1p logb
    lrint lround modf nan nearbyint nextafter nextdown nexttoward nextup pow10 remainder remquo rint
    round roundeven scalb scalbln scalbn setpayload setpayloadsig signbit significand sincos sinh
    tan tgamma totalorder totalordermag ufromfp ufromfpx y0 y1 yn
"""

# Declared by the standard headers, built in to compilers, or defined by libc for the linker.
_LIBRARY = """
    FILE a64l abs accept access alarm aligned_alloc alloca arc4random arc4random_buf
    arc4random_uniform asctime asprintf assert at_quick_exit atexit atof atoi atol atoll basename
    bcmp bcopy bind brk bsearch bzero calloc chdir chmod chown clearenv clearerr clock clone close
    connect creat ctermid ctime dcgettext dgettext difftime div dprintf dup dup2 ecvt error execl
    execle execlp execv execve execvp exit explicit_bzero fclose fcntl fcvt fd_mask fd_set fdopen
    feclearexcept fegetenv fegetexceptflag fegetround feholdexcept feof feraiseexcept ferror
    fesetenv fesetexceptflag fesetround fetestexcept feupdateenv fflush ffs ffsimax ffsl ffsll fgetc
    fgetpos fgets fileno flock flockfile fmemopen fopen fork fpclassify fprintf fputc fputs fread
    freopen fscanf fseek fseeko fsetpos fstat fsync ftell ftello ftrylockfile funlockfile fwrite
    gcvt getc getchar getdelim getenv getline getloadavg getpid gets getsubopt gettext getw glob
    gmtime imaxabs index initstate ioctl isalnum isalpha isascii isblank iscntrl isdigit isfinite
    isgraph isgreater isgreaterequal isless islessequal islessgreater islower isnormal isprint
    ispunct isspace isunordered isupper isxdigit kill l64a labs lcong48 ldiv link listen llabs
    lldiv localtime longjmp lseek main mblen mbstowcs mbtowc memccpy memchr memcmp memcpy memmem
    memmove mempcpy memrchr memset mkdir mkdtemp mkstemp mkstemps mktemp mktime mmap munmap nice
    offsetof on_exit open open_memstream pause pclose perror pipe poll popen posix_memalign printf
    pselect putc putchar putenv puts putw qecvt qfcvt qgcvt qsort quick_exit raise rand random read
    realloc reallocarray realpath recv remove rename renameat rewind rindex rmdir rpmatch sbrk scanf
    seed48 select send setbuf setbuffer setenv setjmp setlinebuf setstate setvbuf shutdown signal
    signgam sleep snprintf socket sprintf srand srandom sscanf stat std stpcpy stpncpy strcasecmp
    strcat strchr strcmp strcoll strcpy strcspn strdup strerror strfmon strftime strlen strncasecmp
    strncat strncmp strncpy strndup strnlen strpbrk strptime strrchr strsep strsignal strspn strstr
    strtod strtof strtok strtol strtold strtoll strtoq strtoul strtoull strtouq strxfrm swab sync
    syscall sysconf system tempnam time times tmpfile tmpnam toascii tolower toupper towlower
    towupper truncate u_char u_int u_long u_short uint ulong ungetc unlink unsetenv ushort va_arg
    va_copy va_end va_list va_start valloc vdprintf vfprintf vfscanf vprintf vscanf vsnprintf
    vsprintf vsscanf wait wcstombs wctomb write
"""

# No suffix frees these: they belong to the implementation, or to our helpers.
PREFIXES = re.compile(r"_[A-Z_]|_mm|_cvt|_tile|_k|lw_|LW_|exo_win_|EXO_WIN_|omp_|GOMP_")

_EVERYWHERE = frozenset((_KEYWORDS + _MACROS + _CALLED).split())
_EVERYWHERE_PATTERN = re.compile(
    rf"({'|'.join(_CALLED_MATH.split())})f?"
    r"|(u?int(_fast|_least)?\d+|u?intptr|u?intmax|s?size|ptrdiff|wchar|char\d+)_t"
    r"|(U?(INT|LONG|LLONG|SHRT|CHAR)|SCHAR|SIZE|PTRDIFF|WCHAR|WINT|SIG_ATOMIC|RAND|MB_CUR|TMP"
    r"|FILENAME|FOPEN)\w*_(MIN|MAX|WIDTH)"
    r"|M_(E|LOG2E|LOG10E|LN2|LN10|PI|PI_2|PI_4|1_PI|2_PI|2_SQRTPI|SQRT2|SQRT1_2)(l|f\d*x?)?"
    r"|(FP|FD|EXIT|MATH|SEEK|RENAME|FLT|DBL|LDBL)_[A-Z0-9_]*[A-Z0-9]"
    r"|HUGE_VAL(F|L|_F\d+X?)?|SNAN(F|L|F\d+X?)?|L_(tmpnam|ctermid|cuserid)"
)

_FILE_SCOPE = frozenset(_LIBRARY.split())
_FILE_SCOPE_PATTERN = re.compile(
    rf"({'|'.join((_MATH + _CALLED_MATH).split())})([fl]|[fd]\d+x?)?"
    r"|\w+_t|[dejlmns]rand48|isw(aln|alp|bl|cn|di|gr|lo|pr|pu|sp|up|xd)[a-z]+"
    r"|hto[bl]e\d\d|[bl]e\d\dtoh|U?INT(\d+|MAX)_C|W(EXITSTATUS|IF[A-Z]+|STOPSIG|TERMSIG)"
)
_LIBRARY_VARIANT = re.compile(r"(\w+)_(r|l|unlocked)")


def is_reserved(name: str) -> bool:
    """Is `name` unfit for a variable, a parameter or a field?"""
    return name in _EVERYWHERE or bool(_EVERYWHERE_PATTERN.fullmatch(name))


def is_reserved_globally(name: str) -> bool:
    """Is `name` unfit for a function?"""
    if variant := _LIBRARY_VARIANT.fullmatch(name):
        if is_reserved_globally(variant[1]):
            return True
    return is_reserved(name) or name in _FILE_SCOPE or bool(_FILE_SCOPE_PATTERN.fullmatch(name))
