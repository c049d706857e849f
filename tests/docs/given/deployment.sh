# The vendor's toolkit is the virtual CANN without Plait's library and kernel.
toolkit=$OUTSIDE/usr/local/Ascend/cann
mkdir -p "${toolkit%/*}"
cp -R build/test/lib/plait/cann "$toolkit"
mv "$toolkit/lib64/libhccl_vendor.so" "$toolkit/lib64/libhccl.so"
rm -r "$toolkit/opp/vendors/plait"
: >"$toolkit/conf/ascend_package_load.ini"

# Its AICPU is the host.
mkdir -p "$toolkit/toolkit/toolchain/hcc/bin"
ln -s "$(command -v g++)" "$toolkit/toolkit/toolchain/hcc/bin/aarch64-target-linux-gnu-g++"
