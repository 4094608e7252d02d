from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._host import kernel_change


def test_the_summary_says_what_was_seen_and_hedges_the_rest():
    planned = {host: ["6.1", "6.2"] for host in ("done", "failed", "waiting", "not rebooted")} | {"odd": ["6.1", "6.1"]}
    seen = {"done": "6.2", "not rebooted": "6.1", "odd": "6.2"}
    assert kernel_change.summary(planned, ["done", "failed", "not rebooted", "odd"], seen) == [
        "The kernel changed from 6.1 to 6.2 on done, odd.",
        "Any reboot has changed the kernel from 6.1 to 6.2 on failed.",
    ]
