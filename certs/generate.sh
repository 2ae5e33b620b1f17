#!/usr/bin/env bash
# generate.sh [FOLDER]: a development CA, and a key pair for `flavorguard serve --tls-cert --tls-key`.
# The pair is good for the Service in NAMESPACE (default flavorguard-system) and for loopback.
# A CA that is already in FOLDER is kept, so running this again renews the pair without changing any caBundle.
set -euo pipefail
out=${1:-$(dirname "$0")/out}
service=flavorguard.${NAMESPACE:-flavorguard-system}.svc

umask 077
mkdir -p "$out"
cd "$out"
new_key() { openssl genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-256 -pkeyopt ec_param_enc:named_curve -out "$1"; }

# The system's own configuration would add extensions that differ from one machine to the next.
cat >openssl.cnf <<CONFIG
[req]
distinguished_name = subject
[subject]
[authority]
basicConstraints = critical, CA:TRUE, pathlen:0
keyUsage = critical, keyCertSign
subjectKeyIdentifier = hash
[server]
basicConstraints = critical, CA:FALSE
keyUsage = critical, digitalSignature
extendedKeyUsage = serverAuth
authorityKeyIdentifier = keyid
subjectAltName = DNS:$service, DNS:localhost, IP:127.0.0.1, IP:::1
CONFIG
trap 'rm -f openssl.cnf' EXIT

if [[ ! -s ca.crt || ! -s ca.key ]]; then
  new_key ca.key
  openssl req -x509 -config openssl.cnf -extensions authority -key ca.key -sha256 -days 3650 \
    -subj "/CN=flavorguard development CA" -out ca.crt
fi
new_key tls.key
openssl req -new -config openssl.cnf -key tls.key -subj /CN=flavorguard |
  openssl x509 -req -CA ca.crt -CAkey ca.key -set_serial "0x$(openssl rand -hex 16)" -sha256 -days 365 \
    -extfile openssl.cnf -extensions server -out tls.crt

echo "Wrote tls.crt and tls.key for $service to $out. They are signed by ca.crt, which is the caBundle."
