#!/usr/bin/env bash
# Prints the folder that holds kube-apiserver, etcd and kubectl, installing them into .tools/ on first use.
set -euo pipefail

if [[ -n ${KUBEBUILDER_ASSETS:-} ]]; then
  if [[ ! -x $KUBEBUILDER_ASSETS/kube-apiserver ]]; then
    echo "KUBEBUILDER_ASSETS is $KUBEBUILDER_ASSETS, which has no kube-apiserver. Correct it, or unset it to have one installed." >&2
    exit 1
  fi
  cd "$KUBEBUILDER_ASSETS" && pwd
  exit
fi

prefix=$(cd "$(dirname "$0")/.." && pwd)/.tools/kubernetes

# e2e/kind/vm/cluster.yaml patches the kubeadm configuration that this release of kind writes.
packages=(kubernetes-server=1.34.3 kubernetes-client=1.34.3 etcd kubernetes-helm=4 kubernetes-kind=0.31 shellcheck actionlint)

from_conda_forge() {
  "$1" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "${packages[@]}"
}

# The sums are those in controller-tools' envtest-releases.yaml.
from_envtest() {
  local version=v1.34.1 platform sum
  case "$(uname -s) $(uname -m)" in
    "Linux x86_64") platform=linux-amd64
      sum=c5e7c237ae18a8c65d0df1214b864ecd19aa9ff4f1383dbd477c202546d778c0f74efe15750ec38f57d8de26ba17cd62f404446cdd3c975399a5d4589de35cdd ;;
    "Linux aarch64") platform=linux-arm64
      sum=bf13d2456183e66d084e28e1c9eed6a408fb77a06d8d1fd0461a7d9bc0c90b63d29ea67870b28f80d1f992acb026007d6f43987753c859c81d6a78bc1ca2c903 ;;
    "Darwin x86_64") platform=darwin-amd64
      sum=d9e0464dc1708c36ab41147b5e364c8b8e201eafc14c299dcbe58ebeaa82c651b8e834647167a951ded8c6d08c616aadbae1673a54743f9c8fa15a278c78c0c0 ;;
    "Darwin arm64") platform=darwin-arm64
      sum=43d7c10b74100d20044df7c73be03e26f8243a9cb7c1d3035e581ee7bb0c7ffcaf759b9e182186b5bb2f47d1608835414ca443181a02d9ecb6c9cf04b43e3809 ;;
    *) echo "No control plane is pinned for $(uname -sm). Set KUBEBUILDER_ASSETS to a folder with kube-apiserver, etcd and kubectl."
      exit 1 ;;
  esac
  local archive=$prefix/envtest.tar.gz
  mkdir -p "$prefix/bin"
  curl --fail --silent --show-error --location --retry 3 --output "$archive" \
    "https://github.com/kubernetes-sigs/controller-tools/releases/download/envtest-$version/envtest-$version-$platform.tar.gz"
  if [[ $(openssl dgst -sha512 -r "$archive") != "$sum "* ]]; then
    echo "$archive does not have the pinned SHA-512, so it was not unpacked."
    exit 1
  fi
  tar -xzf "$archive" -C "$prefix/bin" --strip-components 2
  rm "$archive"
}

# The marker is written last, so an interrupted installation starts over. So does one of other packages.
if [[ ! -f $prefix/.complete || $(<"$prefix/.complete") != "${packages[*]}" ]]; then
  echo "Installing a Kubernetes control plane into $prefix (once)"
  rm -rf "$prefix"
  if conda=$(command -v micromamba || command -v conda); then from_conda_forge "$conda"; else from_envtest; fi
  echo "${packages[*]}" >"$prefix/.complete"
fi >&2
echo "$prefix/bin"
