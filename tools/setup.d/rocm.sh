# shellcheck shell=bash disable=SC2154
# hipRTC and the HIP runtime of ROCm 6 and 7, for tools/with-rocm. Each version has a compiler/ and a runtime/
# folder, so that the simulator can stand in for the runtime alone.

# link_with_dependencies FOLDER LIBRARY...: links the libraries and what they load from the conda environment
link_with_dependencies() {
  local folder=$1
  shift
  mkdir -p "$folder"
  { printf '%s\n' "$@" && ldd "$@" | awk '$2 == "=>" {print $3}'; } | grep -F "$toolchains/" | sort -u |
    xargs -d '\n' ln -sfr -t "$folder"
}

make_rocm6() {
  local lib=$toolchains/conda-hip6/lib
  link_with_dependencies "$1/compiler" "$lib"/lib{hiprtc.so.6,hiprtc-builtins.so.6,amd_comgr.so.2}
  link_with_dependencies "$1/runtime" "$lib/libamdhip64.so.6"
}

# Only Debian experimental packages ROCm 7. Its packages are unpacked, never installed.
make_rocm7() {
  local folder=$1 state=$1/apt mirror lib=$1/usr/lib/x86_64-linux-gnu deb
  local packages=(libhiprtc7 libhiprtc-builtins7 libamd-comgr3 libamdhip64-7 libamdhip64-dev libhsa-runtime64-1)
  say "unpacking from Debian experimental into $folder: ${packages[*]}"
  # shellcheck disable=SC2016
  mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sort -u | tail -n 1)
  mkdir -p "$state/lists/partial" "$folder/compiler" "$folder/runtime"
  echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg]" \
    "${mirror:-http://deb.debian.org/debian} experimental main" >"$state/sources.list"
  local apt=(apt-get -qq -o "Dir::Etc::SourceList=$state/sources.list" -o Dir::Etc::SourceParts=-
    -o "Dir::State::Lists=$state/lists" -o Dir::State::status=/dev/null -o "Dir::Cache=$state"
    -o "APT::Sandbox::User=$(id -un)")
  "${apt[@]}" update
  (cd "$state" && "${apt[@]}" download "${packages[@]}")
  for deb in "$state"/*.deb; do dpkg -x "$deb" "$folder"; done
  rm -r "$state"

  cp -L "$lib"/lib{hiprtc.so.7,hiprtc-builtins.so.7,amd_comgr.so.3} "$folder/compiler"
  cp -L "$lib"/lib{amdhip64.so.7,hsa-runtime64.so.1} "$folder/runtime"
  mv "$folder/usr/include" "$folder"
  rm -r "${folder:?}/usr"
  python3 "$root/tools/scripts/lower_glibc.py" "$folder"/{compiler,runtime}/*
  ln -sr "$toolchains"/conda-hip6/lib/lib{stdc++.so.6,gcc_s.so.1} "$folder/compiler"
}

apt_install debian-archive-keyring python3 libllvm22 libdrm-amdgpu1 libnuma1 libelf1
conda_install conda-hip6 hip-runtime-amd=6.3.3 'libstdcxx>=15'
once rocm6 6.3.3 make_rocm6
once rocm7 experimental make_rocm7
