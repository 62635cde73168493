import pickle
import ssl

import pytest

from dasksub.execution.tls import Security


@pytest.mark.skipif(not hasattr(ssl, "OP_IGNORE_UNEXPECTED_EOF"), reason="needs OpenSSL 3")
def test_both_ends_check_certificates_and_send_no_alert_at_a_bare_close():
    security = pickle.loads(pickle.dumps(Security.temporary()))
    for arguments in security.get_connection_args("client"), security.get_listen_args("worker"):
        assert arguments["require_encryption"]
        assert arguments["ssl_context"].verify_mode == ssl.CERT_REQUIRED
        assert arguments["ssl_context"].options & ssl.OP_IGNORE_UNEXPECTED_EOF
