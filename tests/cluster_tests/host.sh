#!/bin/bash
# Process 1 of a test host, in fresh namespaces. Arguments: its name, its address, the folder that hosts.py prepared,
# the installed libraries, and the checkout. Afterwards it can write only to memory that no other host sees.
set -euo pipefail
name=$1 address=$2 prepared=$3 libraries=$4 checkout=$5

hostname "$name"
mount -t tmpfs -o mode=755 tmpfs /run
mkdir /run/{installed,libraries,home,probe,sshd}
cp -a "$prepared/." /run/host
mount --bind -o ro "$libraries" /run/installed
# Without the pointer to the checkout, which would hide what a node installs for itself.
ln -s /run/installed/* /run/libraries
rm -f /run/libraries/__editable__*
mount -t tmpfs -o ro tmpfs "$checkout"
mount -t tmpfs tmpfs /tmp
mount -t tmpfs tmpfs /dev/shm

printf '127.0.0.1 localhost\n%s %s\n' "$address" "$name" > /run/host/hosts
echo 'nameserver 127.0.0.1' > /run/host/resolv.conf
# Root's home moves, rather than being covered, since Python may live in it.
awk -F: -v OFS=: '$1 == "root" { $6 = "/run/home"; $7 = "/bin/bash" } 1' /etc/passwd > /run/host/passwd
for file in hosts resolv.conf passwd; do mount --bind "/run/host/$file" "/etc/$file"; done
mount -o remount,bind,ro /

cd /run/home
echo "export TESTHOST_ADDRESS=$address" | cat /run/host/bashrc - > .bashrc
echo '. ~/.bashrc' > .bash_profile
# Without this file, Ray asks cloud metadata addresses where it runs.
echo '{}' > ray_bootstrap_config.yaml
/usr/sbin/sshd -f /dev/null -h /run/host/host_key -o "ListenAddress=$address" -o StrictModes=no -o UsePAM=no \
    -o PasswordAuthentication=no -o AuthorizedKeysFile=/run/host/key.pub

echo ready
# Reap orphans, and end the host when the test's end of the pipe closes, or after half an hour.
timeout 1800 cat <&0 > /dev/null &
wait $!
