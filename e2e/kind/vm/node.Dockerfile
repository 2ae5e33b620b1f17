# The node image of build-node-image, adjusted for an emulated CPU.
ARG NODE_IMAGE
FROM $NODE_IMAGE
COPY kubeadm-patches /kind/kubeadm-patches
# kind waits a fixed 30 seconds for systemd to log a line like this one, as a sign that `docker exec` can no longer
# disturb the cgroups. That is true as soon as boot-node has run, and an emulated systemd can take longer to say so.
ENTRYPOINT ["/usr/local/bin/boot-node", "sh", "-c", \
    "echo 'Reached target cgroups; starting the Multi-User System'; exec /usr/lib/systemd/systemd"]
