"""Jobs that together need more memory than there is."""

from serve.serving import RELU, RIGHT


def test_every_answer_gets_its_own_verdict(judge_batch):
    def holding(megabytes):
        return f"import time\nheld = b'x' * ({megabytes} << 20)\ntime.sleep(1)\n{RIGHT}"

    pairs = {f"large {number}": (RELU, holding(900 + number)) for number in range(3)}
    pairs["over its own limit"] = (RELU, holding(1400))
    verdicts = judge_batch(pairs, "--device", "cpu", "-j", 4, "--memory", 1.4, "--total-memory", 2.8)
    assert [verdict["reason"] for verdict in verdicts.values()] == ["passed"] * 3 + ["out_of_memory"]
