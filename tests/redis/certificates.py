"""The keys and certificates that the suites of Redis and Valkey expect in tests/tls."""

import subprocess

# The suites check that a certificate for one side of a connection is refused on the other.
PURPOSES = {"server": "serverAuth", "client": "clientAuth", "redis": "serverAuth,clientAuth",
            "valkey": "serverAuth,clientAuth"}


def make_certificates(folder):
    """Makes `folder`, with a new authority and the certificates that it has signed."""
    def openssl(*words):
        subprocess.run(["openssl", *words], cwd=folder, capture_output=True, check=True)

    def certify(name, *words):
        openssl("req", "-x509", "-newkey", "rsa:2048", "-noenc", "-days", "2", "-subj",
                f"/CN={name}", "-keyout", f"{name}.key", "-out", f"{name}.crt", *words)

    folder.mkdir()
    certify("ca")
    for name, purpose in PURPOSES.items():
        certify(name, "-CA", "ca.crt", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE",
                "-addext", f"extendedKeyUsage={purpose}")
    # A standard group spares the search for a prime.
    for name in ("redis", "valkey"):
        openssl("genpkey", "-genparam", "-algorithm", "DH", "-pkeyopt", "group:ffdhe2048", "-out",
                f"{name}.dh")
