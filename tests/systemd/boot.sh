# Boots a real systemd as the first process of new namespaces, in a folder that then appears as /mnt.
# Whatever a test could change is a copy or a tmpfs, and no unit of the host's is started.
set -eu
mount --make-rprivate /
mount --bind "$PWD" /mnt
cd /mnt

mkdir private
mount -t tmpfs tmpfs private
cp -a /etc private/etc
rm -rf private/etc/systemd/* private/etc/ggmm-stream private/etc/fstab
mkdir private/etc/systemd/system
printf '[Journal]\nReadKMsg=no\nAudit=\n' > private/etc/systemd/journald.conf
mkdir -p private/dev/shm private/dev/pts private/dev/mqueue
cp -a /dev/null /dev/full /dev/zero /dev/random /dev/urandom /dev/tty /dev/fd /dev/stdin /dev/stdout /dev/stderr private/dev
mknod private/dev/ptmx c 5 2
cp -a /dev/null private/dev/console
mount --bind private/etc /etc
mount --bind private/dev /dev

for folder in /tmp /var/tmp /dev/shm; do mount -t tmpfs tmpfs $folder; done
for folder in /run /opt /home /root /usr/local/bin /var/lib /var/cache /var/log; do
    mount -t tmpfs -o mode=755 tmpfs $folder
done
for folder in /proc/sys /sys; do mount --bind -o ro $folder $folder; done
mount -t cgroup2 none /sys/fs/cgroup

# The journal, the bus and logins are the host's own units. The targets are empty.
mkdir units
for unit in systemd-journald.service systemd-journald.socket dbus.service dbus.socket systemd-logind.service \
    user@.service user-runtime-dir@.service user.slice; do
    cp /lib/systemd/system/$unit units
done
for target in sysinit basic sockets shutdown; do printf '[Unit]\nDefaultDependencies=no\n' > units/$target.target; done
printf '[Unit]\nWants=systemd-journald.service dbus.service systemd-logind.service\n' > units/multi-user.target
printf 'After=systemd-journald.service dbus.service systemd-logind.service\n' >> units/multi-user.target

mount --bind units /lib/systemd/system
mount -t tmpfs -o ro tmpfs /lib/systemd/system-generators
[ ! -d /usr/local/lib/systemd ] || mount -t tmpfs -o ro tmpfs /usr/local/lib/systemd

exec env -i container=test /lib/systemd/systemd --system --unit=multi-user.target
