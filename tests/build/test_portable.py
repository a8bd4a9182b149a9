"""A bundle that meets another processor than the one that built it."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest

import fortlane
from fortlane.build import bundles
from fortlane.build.flags import X86
from fortlane.build.processors import machine_for
from fortlane.build.toolchain import run
from fortlane.cli.main import main
from fortlane.runtime.host.processor import Processor, processor
from fortlane.runtime.library import bundles as opening

pytestmark = pytest.mark.skipif(not X86, reason="the levels are those of x86-64")
SOURCE = """subroutine wave(n, x)
  real(8) :: x(n)
  do i = 1, n
    x(i) = floor(3*x(i)) + sqrt(x(i))*x(i)
  end do
end
"""
GATHER = """subroutine wave(n, x, table)
  real(8) :: x(n), table(0:9)
  do i = 1, n
    x(i) = table(int(x(i)))*exp(x(i)) + x(i)
  end do
end
"""
FEATURES_OF_2008 = ("sse", "sse2", "pni", "ssse3", "sse4_1", "sse4_2", "popcnt")


@pytest.fixture(scope="module")
def manifest(project):
    return project('SOURCES("a.f90") FFLAGS("-march=native") LOOP_OP(wave, wave, over=i)', {"a.f90": SOURCE})


def build(manifest, folder, *options):
    assert main(["build", str(manifest), "--out", str(folder), "--binding", "cffi", *options]) == 0
    return json.loads((folder / "bundle.json").read_text())


def on_processor(monkeypatch, features):
    monkeypatch.setattr(opening, "processor", lambda: Processor("x86_64", "another", features))


def test_a_bundle_for_a_level_has_no_later_instruction_and_the_same_bits(manifest, tmp_path, monkeypatch):
    index = build(manifest, tmp_path, "--march", "x86-64-v2")
    listing = run("objdump", "--disassemble", "--no-show-raw-insn", tmp_path / index["extensions"]["cffi"]).stdout
    assert "sqrtpd" in listing
    assert not re.search(r":\t(v\w+|andn|s[ah][lr]x|mulx|lzcnt|movbe) ", listing)
    on_processor(monkeypatch, FEATURES_OF_2008)
    x = np.linspace(0, 9, 1001)
    wanted = np.floor(3 * x) + np.sqrt(x) * x
    fortlane.load(tmp_path, backend="lanes").wave(len(x), x)
    np.testing.assert_array_equal(x, wanted)
    on_processor(monkeypatch, FEATURES_OF_2008[:3])
    with pytest.raises(fortlane.BackendError, match=r"(?s)lacks: popcnt, sse41, sse42, ssse3\..*--march"):
        fortlane.load(tmp_path)


@pytest.mark.parametrize(
    ("march", "fflags", "widest", "need"),
    [
        ("x86-64", "-march=skylake-avx512", "xmm", "sse2"),
        ("x86-64-v3", "-march=native -mno-avx -mno-fma", "ymm", "avx2"),
        ("x86-64-v4", "-march=x86-64 -mno-avx512f", "zmm", "avx512f"),
    ],
)
def test_the_level_alone_sets_the_width_of_the_lanes_and_the_needs(project, tmp_path, march, fflags, widest, need):
    manifest = project(f'SOURCES("a.f90") FFLAGS("{fflags}") LOOP_OP(wave, wave, over=i)', {"a.f90": GATHER})
    index = build(manifest, tmp_path, "--march", march)
    listing = run("objdump", "--disassemble", "--insn-width=16", tmp_path / index["extensions"]["cffi"]).stdout
    assert max(re.findall(r"\tv?mulpd .*%([xyz]mm)", listing)) == max(re.findall(r"%([xyz]mm)", listing)) == widest
    # AVX instructions start with c4 or c5, and those of AVX-512 with 62, whatever their registers.
    starts = set(re.findall(r"^ *\w+:\t(c4|c5|62) ", listing, re.MULTILINE))
    assert starts == {"xmm": set(), "ymm": {"c4", "c5"}, "zmm": {"c4", "c5", "62"}}[widest]
    assert need in index["needs"]
    if need in processor().features:
        k, table, results = fortlane.load(tmp_path), np.linspace(1, 2, 10), []
        for backend in ("original", "lanes"):
            results.append(np.linspace(0, 9, 1001))
            k.wave.using(backend=backend)(1001, results[-1], table)
        assert results[0].tobytes() == results[1].tobytes()


def test_a_feature_that_only_llvm_knows_counts_among_the_needs(manifest, tmp_path, monkeypatch):
    newer = replace(machine_for("native"), features=f"{machine_for('native').features},+avx99.1")
    monkeypatch.setattr(bundles, "machine_for", lambda march: newer)
    needs = build(manifest, tmp_path)["needs"]
    assert processor().model in needs and "sse42" in needs
    fortlane.load(tmp_path)


def test_the_codes_own_flags_count_among_the_needs(project, tmp_path, monkeypatch):
    manifest = project('SOURCES("a.f90") FFLAGS("-mavx512f") ROUTINE(wave, wave)', {"a.f90": SOURCE})
    build(manifest, tmp_path, "--march", "x86-64")
    on_processor(monkeypatch, (*FEATURES_OF_2008, "avx", "avx2", "fma", "f16c"))
    with pytest.raises(fortlane.BackendError, match="lacks: avx512f"):
        fortlane.load(tmp_path)


def test_a_feature_that_linux_does_not_list_ties_the_bundle_to_the_model(manifest, tmp_path, monkeypatch):
    here = processor()
    features = tuple(name for name in here.features if name != "sse4_2")
    monkeypatch.setattr(bundles, "processor", lambda: here._replace(features=features))
    needs = build(manifest, tmp_path, "--march", "x86-64-v2")["needs"]
    assert (here.model in needs, "sse42" in needs) == (True, False)
    fortlane.load(tmp_path)
    on_processor(monkeypatch, here.features)
    with pytest.raises(fortlane.BackendError, match=re.escape(here.model)):
        fortlane.load(tmp_path)


def test_a_level_needs_a_bundle(manifest, capsys):
    assert main(["build", str(manifest), "--march", "x86-64"]) == 1
    assert "--out" in capsys.readouterr().err
