"""The decoder against nvdisasm, on every instruction of kernels built for each architecture."""

import os
import re
import shutil
import subprocess
from collections import Counter

import pytest
from harness import BUILD

KINDS = {
    "load": "LD LDG LDL LDS",
    "store": "ST STG STL STS",
    "atomic": "ATOM ATOMG RED REDG",
    "constant": "LDC ULDC LDCU",
    "branch": "BRA",
    "jump": "BRX BRXU JMP JMX",
    "call": "CALL",
    "return": "RET",
    "exit": "EXIT",
    "fence": "MEMBAR",
    "sleep": "NANOSLEEP",
}
KIND_OF = {mnemonic: kind for kind, mnemonics in KINDS.items() for mnemonic in mnemonics.split()}
SIZES = {"U8": 1, "S8": 1, "U16": 2, "S16": 2, "64": 8, "128": 16}
FIELDS = ["conditional", "strong", "result", "base", "offset", "size", "target"]


def output_of(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()


def disassemble(nvdisasm, cubin):
    """Return the instructions by function and offset, and the offset of each label."""
    instructions, labels, waiting, function = {}, {}, [], None
    for line in output_of(nvdisasm, "-c", cubin):
        if match := re.fullmatch(r"\.text\.(\S+):", line):
            function = match[1]
        elif match := re.fullmatch(r"(\S+):", line):
            waiting.append(match[1])
        elif match := re.match(r"\s+/\*([0-9a-f]+)\*/\s+(@\S+ )?(\S+?)( .*)?;", line):
            instructions[function, int(match[1], 16)] = match[2], match[3], match[4] or ""
            labels |= dict.fromkeys(waiting, int(match[1], 16))
            waiting = []
    return instructions, labels


def expected(guard, opcode, operands, labels):
    mnemonic, *modifiers = opcode.split(".")
    kind = KIND_OF.get(mnemonic, "clock" if re.search("SR_(CLOCK|GLOBALT)", operands) else "other")
    fields = {"kind": kind}
    if guard or kind not in ("branch", "jump", "exit", "return", "call"):
        fields["conditional"] = guard is not None
    if kind == "branch":
        fields["conditional"] = guard is not None or "," in operands or "CONV" in modifiers
    if kind == "branch" or (opcode.startswith("CALL.REL") and re.fullmatch(r" `\S+ ?", operands)):
        fields["target"] = labels[re.search(r"`\((.*)\)", operands)[1]]
    if kind in ("load", "store", "atomic"):
        fields["strong"] = "STRONG.GPU" in opcode or "STRONG.SYS" in opcode
        fields["size"] = next((SIZES[m] for m in modifiers if m in SIZES), 4)
        address = re.findall(r"\[(.*?)\]", operands)[-1]
        offset = re.search(r"-?0x[0-9a-f]+", address)
        fields["offset"] = int(offset[0], 16) if offset else 0
        if base := re.match(r"R(\d+)", address):
            fields["base"] = int(base[1])
    writes_first = kind in ("load", "atomic", "constant") or mnemonic in ("MOV", "IMAD", "IADD3")
    if writes_first and (result := re.match(r" (?:PT, )?(U?)R(\d+),", operands)):
        fields["result"] = int(result[2]) + (256 if result[1] else 0)
    return fields


@pytest.mark.parametrize("variant", ["", "_debug"])
@pytest.mark.parametrize("sm", [75, 80, 86, 89, 90, 100, 120])
def test_decoder_agrees_with_nvdisasm(sm, variant):
    nvdisasm = shutil.which(os.environ.get("NVDISASM", "nvdisasm"))
    if not nvdisasm:
        pytest.skip("there is no nvdisasm")
    cubin = BUILD / f"tests/cubins/sm_{sm}{variant}.cubin"
    decoded = {}
    for line in output_of(BUILD / "tests/dump_code", cubin):
        function, offset, kind, *numbers = line.split()
        decoded[function, int(offset)] = dict(
            zip(FIELDS, map(int, numbers), strict=True), kind=kind
        )
    instructions, labels = disassemble(nvdisasm, cubin)
    assert instructions.keys() == decoded.keys()
    kinds = Counter()
    for where, instruction in instructions.items():
        wanted = expected(*instruction, labels)
        assert {key: decoded[where][key] for key in wanted} == wanted, (where, instruction)
        kinds[wanted["kind"]] += 1
    assert kinds.keys() >= KINDS.keys() - {"jump"}
