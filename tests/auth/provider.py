"""An identity provider: keys that PyJWT signs with and publishes."""

import json

import jwt
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa

from harness import unique

ISSUER, AUDIENCE = "https://id.example.com", "mqtt"
CURVES = {"ES256": ec.SECP256R1, "ES384": ec.SECP384R1, "ES512": ec.SECP521R1}


class Key:
    def __init__(self, algorithm="ES256", kid=None, bits=2048):
        self.algorithm, self.kid = algorithm, kid or unique("key")
        self.private = (ec.generate_private_key(CURVES[algorithm]()) if algorithm in CURVES
                        else rsa.generate_private_key(65537, bits))
        self.pem = self.private.public_key().public_bytes(
            serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo).decode()

    def jwk(self, **members):
        kind = jwt.algorithms.get_default_algorithms()[self.algorithm]
        return {**json.loads(kind.to_jwk(self.private.public_key())), "kid": self.kid, **members}

    def token(self, header=None, algorithm=None, **claims):
        """None leaves a claim or a member of the header out."""
        header = {name: value for name, value in {"kid": self.kid, **(header or {})}.items()
                  if value is not None}
        claims = {"iss": ISSUER, "aud": AUDIENCE, "sub": "person", **claims}
        return jwt.encode({name: value for name, value in claims.items() if value is not None},
                          self.private, algorithm or self.algorithm, header)


def publish(service, *keys):
    """Takes keys or JWKs. Returns the jwt section that uses them."""
    service.document = (200, {"keys": [key.jwk() if isinstance(key, Key) else key for key in keys]})
    return {"jwksUrl": service.url, "issuer": ISSUER, "audience": AUDIENCE}
