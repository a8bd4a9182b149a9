"""The C statement of one PTX instruction. An instruction that is not known here raises an error."""

import re

from device.emulator.operands import address, bits, c_name, c_type, listed, read, word, write

ROUNDINGS = {"rz": "FE_TOWARDZERO", "rm": "FE_DOWNWARD", "rp": "FE_UPWARD"}
TO_WHOLE = {"rni": "nearbyint", "rzi": "trunc", "rmi": "floor", "rpi": "ceil"}
SPACES = {"global": "GLOBAL", "local": "LOCAL", "shared": "SHARED", "param": "PARAM", "const": "PARAM"}
SIGNS = {"add": "+", "sub": "-", "mul": "*", "div": "/", "rem": "%", "and": "&", "or": "|", "xor": "^"}
RELATIONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
RELATIONS |= {"lo": "<", "ls": "<=", "hi": ">", "hs": ">="}
FUNCTIONS = {"mad": "fma", "abs": "fabs", "min": "fmin", "max": "fmax", "ex2": "exp2", "lg2": "log2"}
FUNCTIONS |= {name: name for name in ("fma", "sqrt", "sin", "cos", "tanh")}
CONTROL = {"ret": "return;", "exit": "return;", "trap": 'fault("trap", 0); return;', "fence": ";", "membar": ";"}
CONTROL |= {"bar": "barrier();", "barrier": "barrier();"}
TYPE = re.compile(r"[bsuf](8|16|32|64)|pred")
WIDE = "(unsigned __int128)"


class Instruction:
    """`op.modifiers operands`. `of` is the last type that it names, which is that of its sources."""

    def __init__(self, text):
        head, _, rest = " ".join(text.split()).partition(" ")
        (self.op, *self.modifiers), self.operands = head.split("."), listed(rest)
        self.types = [modifier for modifier in self.modifiers if TYPE.fullmatch(modifier)]
        self.of, self.flushes = self.types[-1] if self.types else "", "ftz" in self.modifiers
        self.bits = bits(self.of) if self.of else 0

    def statement(self):
        if self.op in CONTROL:
            return CONTROL[self.op]
        if own := getattr(self, f"_{self.op}", None):
            return own()
        return self.real_arithmetic() if self.of[0] == "f" else self.integer_arithmetic()

    def choice(self, table, default=None):
        return next((table[modifier] for modifier in self.modifiers if modifier in table), default)

    def source(self, place, of=None):
        return read(self.operands[place], of or self.of, self.flushes)

    def result(self, value, of=None):
        of, to = of or self.of, self.operands[0]
        if "sat" in self.modifiers and of[0] == "f":
            value = f"fmin(fmax({value}, 0), 1)"
        if not (mode := self.choice(ROUNDINGS)):
            return write(to, of, value, self.flushes)
        value = re.sub(r"\bf(32|64)\(", r"late\1(", value)
        computed = f"fesetround({mode}); volatile {c_type(of)} r = {value}; fesetround(FE_TONEAREST);"
        return f"{{ {computed} {write(to, of, 'r', self.flushes)} }}"

    def reach(self, operand, size, how):
        return f"reach({address(operand)}, {size}, {self.choice(SPACES, 'GENERIC')}, {how})"

    def _bra(self):
        return f"goto {c_name(self.operands[0])};"

    def _brx(self):
        return f"goto *{c_name(self.operands[1])}[(uint32_t){word(self.operands[0])}];"

    def _call(self):
        (callee,) = (operand for operand in self.operands if operand[0] != "(")
        passed = (c_name(name) for operand in self.operands if operand[0] == "(" for name in listed(operand[1:-1]))
        return f"{c_name(callee)}({', '.join(passed)});"

    def _ld(self):
        is_load = self.op == "ld"
        data, at = self.operands if is_load else self.operands[::-1]
        parts, element = listed(data.strip("{}")), c_type(self.of.replace("f", "b"))
        how = "STORE" if not is_load else "READ_ONLY" if "nc" in self.modifiers else "LOAD"
        used = ((n, part) for n, part in enumerate(parts) if part != "_")
        moves = (f"{c_name(part)} = (u64)p[{n}];" if is_load else f"p[{n}] = {word(part)};" for n, part in used)
        return f"{{ {element} *p = {self.reach(at, self.bits // 8 * len(parts), how)}; {' '.join(moves)} }}"

    _st = _ld

    def _atom(self):
        term = self.source(2)
        updates = {name: f"old {sign} {term}" for name, sign in SIGNS.items()}
        updates |= {"min": f"old < {term} ? old : {term}", "max": f"old > {term} ? old : {term}", "exch": term}
        new = self.choice(updates | {"cas": f"old == {term} ? {self.source(-1)} : old"})
        if self.of == "f32" and "shared" not in self.modifiers:
            new = f"flush_f32(flush_f32(old) + flush_f32({term}))"
        place = self.reach(self.operands[1], self.bits // 8, "ATOMIC")
        return f"{{ {c_type(self.of)} *p = {place}, old = *p; *p = {new}; {write(self.operands[0], self.of, 'old')} }}"

    def _red(self):
        self.operands = ["_", *self.operands]
        return self._atom()

    def _mov(self):
        to, value = self.operands
        if "{" not in to + value:
            return f"{c_name(to)} = {word(value)};"
        parts = listed((to if to[0] == "{" else value)[1:-1])
        size = self.bits // len(parts)
        if to[0] == "{":
            moves = (write(part, f"b{size}", f"v >> {n * size}") for n, part in enumerate(parts))
            return f"{{ u64 v = {word(value)}; {' '.join(moves)} }}"
        return self.result(" | ".join(f"(u64){read(part, f'b{size}')} << {n * size}" for n, part in enumerate(parts)))

    _cvta = _mov

    def _cvt(self):
        to, value = self.types[0], self.source(1)
        if whole := self.choice(TO_WHOLE):
            value = f"{whole}((double){value})"
        if to[0] != "f" and self.of[0] == "f":
            # It saturates. A NaN gives 0, or the top bit if either side has 64 bits.
            top = 2 ** (bits(to) - 1)
            low, high = (-top, top - 1) if to[0] == "s" else (0, 2 * top - 1)
            ends = f"v <= {float(low)} ? {low % 2**64}ULL : v >= {float(high)} ? {high}ULL"
            nan = top * (64 in (self.bits, bits(to)))
            value = f"({{ double v = {value}; v != v ? {nan}ULL : {ends} : (u64)({c_type(to)})v; }})"
        return self.result(f"({c_type(to)}){value}", to)

    def _setp(self):
        to, _, _ = self.operands
        test, left, right = self.modifiers[0], self.source(1), self.source(2)
        unordered = f"__builtin_isunordered({left}, {right})"
        if test in ("nan", "num"):
            return write(to, "pred", unordered if test == "nan" else f"!{unordered}")
        value = f"{left} {RELATIONS[test[:2]]} {right}"
        if self.of[0] == "f":
            value = f"{unordered} || {value}" if test.endswith("u") else f"!{unordered} && {value}"
        return write(to, "pred", value)

    def _testp(self):
        test = self.choice({"finite": "isfinite", "infinite": "isinf", "notanumber": "isnan"})
        return write(self.operands[0], "pred", f"!!{test}({self.source(1)})")

    def _selp(self):
        to, chosen, other, test = self.operands
        return f"{c_name(to)} = {read(test, 'pred')} ? {word(chosen)} : {word(other)};"

    def real_arithmetic(self):
        op, suffix = self.op, "f" * (self.of == "f32")
        a, *others = (self.source(place) for place in range(1, len(self.operands)))
        if self.of == "f64" and "approx" in self.modifiers and self.flushes:  # only the upper 32 bits go in and out
            return self.result(f"upper(1 / {'sqrt' * (op == 'rsqrt')}(upper({a})))")
        if op == "div" and "approx" in self.modifiers:
            return self.result(f"(fabsf({others[0]}) > 0x1p126f ? 0 * {a} : {a} / {others[0]})")
        if op in SIGNS:
            return self.result(f"{a} {SIGNS[op]} {others[0]}")
        if op in ("rcp", "rsqrt", "neg"):
            return self.result({"rcp": f"1 / {a}", "rsqrt": f"1 / sqrt({a})", "neg": f"-{a}"}[op])
        if op == "copysign":
            return self.result(f"copysign{suffix}({others[0]}, {a})")
        value = f"{FUNCTIONS[op]}{suffix}({', '.join([a, *others])})"
        if "NaN" in self.modifiers:
            value = f"__builtin_isunordered({a}, {others[0]}) ? NAN : {value}"
        return self.result(value)

    def integer_arithmetic(self):
        op, size, x = self.op, self.bits, self.source
        wide = "(__int128)" if self.of[0] == "s" else WIDE
        if op in ("addc", "subc", "mad", "madc") or "cc" in self.modifiers:
            return self.with_carry(wide)
        if op == "mul":
            return self.result(*self.product(wide))
        if op in ("div", "rem"):
            return self.result(f"{x(2)} ? {wide}{x(1)} {SIGNS[op]} {x(2)} : -1")
        if op in SIGNS:
            return self.result(f"{x(1)} {SIGNS[op]} {x(2)}")
        if op in ("min", "max"):
            value = f"({x(1)} {'<' if op == 'min' else '>'} {x(2)} ? {x(1)} : {x(2)})"
            return self.result(f"{value} < 0 ? 0 : {value}" if "relu" in self.modifiers else value)
        if op in ("shl", "shr"):
            places = f"({x(2, 'u32')} > {size} ? {size} : {x(2, 'u32')})"
            return self.result(f"{wide}{x(1)} {'<<' if op == 'shl' else '>>'} {places}")
        if op in ("clz", "popc"):
            zeros = f"{x(1)} ? __builtin_clzll({x(1)}) - {64 - size} : {size}"
            return self.result(zeros if op == "clz" else f"__builtin_popcountll({x(1)})", "u32")
        return self.result({"not": f"~{x(1)}", "neg": f"-{x(1)}", "abs": f"{x(1)} < 0 ? -{x(1)} : {x(1)}"}[op])

    def product(self, wide):
        value = f"{wide}{self.source(1)} * {self.source(2)}" + f" >> {self.bits}" * ("hi" in self.modifiers)
        return value, f"{self.of[0]}{2 * self.bits}" if "wide" in self.modifiers else self.of

    def with_carry(self, wide):
        value, of = self.product(wide) if self.op.startswith("mad") else (self.source(1), self.of)
        unsigned, sign = f"b{bits(of)}", "-" if self.op.startswith("sub") else "+"
        terms = [f"{WIDE}({c_type(unsigned)})({value})", self.source(-1, unsigned), *["carry"] * (self.op[-1] == "c")]
        carry = f"carry = t >> {self.bits} & 1;" * ("cc" in self.modifiers)
        return f"{{ unsigned __int128 t = {f' {sign} '.join(terms)}; {self.result('t', of)} {carry} }}"

    def _shf(self):
        by = self.source(3)
        places = f"({by} & 31)" if "wrap" in self.modifiers else f"({by} > 32 ? 32 : {by})"
        both = f"((u64){self.source(2)} << 32 | {self.source(1)})"
        return self.result(f"{both} << {places} >> 32" if "l" in self.modifiers else f"{both} >> {places}")

    def _bfe(self):
        rest = f"({self.bits} - {self.source(3, 'u8')})"
        return self.result(f"({c_type(self.of)})({self.source(1)} >> {self.source(2, 'u8')} << {rest}) >> {rest}")

    def _bfi(self):
        start = self.source(3, "u8")
        mask = f"((({WIDE}1 << {self.source(4, 'u8')}) - 1) << {start})"
        return self.result(f"({self.source(2)} & ~{mask}) | ((u64){self.source(1)} << {start} & {mask})")

    def _brev(self):
        return self.result(f"reversed({self.source(1)}) >> {64 - self.bits}")

    def _prmt(self):
        assert self.modifiers == ["b32"]
        return self.result(f"prmt({self.source(1)}, {self.source(2)}, {self.source(3)})")
