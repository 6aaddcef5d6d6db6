import pytest
from support.machine import boot, wait_until
from support.pages import blocks


@pytest.mark.timeout(900)
def test_a_desktop_user_follows_the_page(tmp_path, request):
    enable, linger = blocks("docs/install.md", "As a user service", "sh")
    with boot(tmp_path, request) as machine:
        machine.add_user("ann")
        machine.add_user("outsider")
        machine.sh(linger)
        machine.sh("systemctl start user@$(id -u ann)")  # waits for the manager that a login would have started
        machine.sh(*blocks("docs/install.md", "For yourself", "sh"), "ann")
        machine.sh(enable, "ann")
        first = machine.unit("ann")
        assert (first["ActiveState"], first["WatchdogUSec"]) == ("active", "30s")

        machine.sh("ggmm-stream enroll ann ggmm_stream/demo/ljspeech-enrolment.opus", "ann")
        with machine.speaking("ljspeech"):
            machine.hear("ann", "ann")
            machine.sh("ggmm-stream status", "ann")
        for path in ("/run/user/$(id -u ann)/ggmm-stream/pub.sock", "~ann/.local/share/ggmm-stream/gallery/."):
            machine.sh(f"ls {path}", "ann")
            assert "Permission denied" in machine.sh(f"ls {path}", "outsider", check=False).stderr

        machine.sh("systemctl restart user@$(id -u ann)")  # as at the next boot
        wait_until(lambda: machine.unit("ann")["ActiveState"] == "active", "the service to start by itself")
        assert machine.unit("ann")["MainPID"] != first["MainPID"]
