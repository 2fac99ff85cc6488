"""The parts of check_accelerator.py that need no GPU compiler."""

import json
import os
import subprocess
import sys
from pathlib import Path

import check_accelerator
import pytest
from accelerator.cost import cost_of

from skeljax.models.backbones import BACKBONES

PROGRAM = """HloModule example

%fused (p: f32[10]) -> f32[10] {
  %p = f32[10]{0} parameter(0)
  ROOT %inner = f32[10]{0} negate(%p)
}

%test (t: (f32[10])) -> pred[] {
  %t = (f32[10]{0}) parameter(0)
  ROOT %more = pred[] custom-call(%t)
}

%body (b: (f32[10])) -> (f32[10]) {
  %b = (f32[10]{0}) parameter(0)
  %item = f32[10]{0} get-tuple-element(%b), index=0
  %loop_negate = f32[10]{0} fusion(%item), kind=kLoop, calls=%fused
  ROOT %next = (f32[10]{0}) tuple(%loop_negate)
}

ENTRY %main (x: bf16[4,5], y: (f32[10])) -> f32[10] {
  %x = bf16[4,5]{1,0} parameter(0)
  %y = (f32[10]{0}) parameter(1)
  %gemm = (bf16[4,4]{1,0}, s8[4096]{0}) custom-call(%x, /*index=1*/%x), metadata={op_name="a(b)"}
  %flags = pred[3]{0} custom-call(%gemm)
  %loop = (f32[10]{0}) while(%y), condition=%test, body=%body
  %z = f32[10]{0} get-tuple-element(%loop), index=0
  %start = f32[10]{0} all-reduce-start(%z), to_apply=%fused
  ROOT %done = f32[10]{0} all-reduce-done(%start)
}
"""


def test_costs_are_counted():
    product, flags, loop, exchange = 32 + 2 * 40, 3 + 32, 40 + 40, 40 + 40
    assert cost_of(PROGRAM) == (4, product + flags + loop + exchange, 1)


def test_every_backbone_has_its_cases():
    cases = check_accelerator.cases()
    for name in BACKBONES:
        assert {f"{p}-{name}-{n}" for p in ("train", "infer") for n in (1, 8)} <= set(cases)
    assert len(set(cases)) == len(cases)


def test_an_abort_fails_its_case_and_the_others_go_on(monkeypatch, capsys, tmp_path):
    compiler = tmp_path / "compiler.py"
    compiler.write_text(
        "import os, sys\n"
        "if sys.argv[1].endswith('-1'):\n"
        "    print('Check failed', file=sys.stderr, flush=True)\n"
        "    os._exit(134)\n"
        f"print({json.dumps(['float32', '1', '2', '3', '4'])!r})\n"
    )
    monkeypatch.setattr(check_accelerator, "__file__", str(compiler))
    monkeypatch.setattr(check_accelerator, "has_gpu_compiler", lambda: True)
    monkeypatch.setattr(os, "environ", os.environ.copy())
    monkeypatch.setattr(sys, "argv", ["check", "--only=train-ctrgcn"])
    with pytest.raises(SystemExit, match="1 of 2 cases failed: train-ctrgcn-1"):
        check_accelerator.main()
    printed = capsys.readouterr()
    assert "Check failed" in printed.err and "train-ctrgcn-8" in printed.out


def test_a_real_program_is_lowered_for_a_tpu():
    script = Path(check_accelerator.__file__)
    printed = subprocess.check_output([sys.executable, script, "--case=head-efficientgcn_b0-tpu"])
    assert json.loads(printed)[:2] == ["float32", "lowered"]
