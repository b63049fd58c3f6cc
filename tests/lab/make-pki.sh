#!/bin/sh
# Makes throwaway certificate authorities in DIR, each with a server and a client certificate.
set -eu

dir=$1
rm -rf "$dir.partial"
mkdir -p "$dir.partial"
cd "$dir.partial"

authority() {
    name=$1
    shift
    openssl req -x509 -nodes -days 36500 "$@" -subj "/O=Lab/CN=$name authority" \
        -keyout "$name-ca.key" -out "$name-ca.pem" 2>/dev/null
    for role in server client; do
        openssl req -x509 -nodes -days 36500 "$@" -subj "/O=Lab/CN=$role.lab.example" \
            -CA "$name-ca.pem" -CAkey "$name-ca.key" \
            -addext basicConstraints=CA:FALSE -addext "extendedKeyUsage=${role}Auth" \
            -addext "subjectAltName=DNS:$role.lab.example" \
            -keyout "$name-$role.key" -out "$name-$role.pem" 2>/dev/null
    done
}

authority rsa2048 -newkey rsa:2048
authority rsa3072 -newkey rsa:3072 -sha384
authority p256 -newkey ec -pkeyopt ec_paramgen_curve:P-256
authority p384 -newkey ec -pkeyopt ec_paramgen_curve:P-384 -sha384
authority stranger -newkey rsa:2048

mv "$dir.partial" "$dir"
