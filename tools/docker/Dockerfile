# libfattn on ROCm, with a warm read-only kernel cache. From the repository's root:
#
#   docker build -f tools/docker/Dockerfile --build-arg ARCHS=gfx942,gfx950 -t fattn .
#   docker run --rm --device /dev/kfd --device /dev/dri/renderD128 \
#     --group-add "$(stat -c %g /dev/kfd)" fattn fattn selftest

ARG ROCM_IMAGE=rocm/dev-ubuntu-24.04:7.2.4

FROM ${ROCM_IMAGE} AS build
COPY . /source
RUN /source/tools/docker/steps build /opt/fattn
ARG ARCHS=gfx942,gfx950
ARG MANIFEST=tools/docker/manifest.json
RUN /source/tools/docker/steps warm /opt/fattn "${ARCHS}" "/source/${MANIFEST}"

# The same image, because a cached kernel belongs to the compiler that made it.
FROM ${ROCM_IMAGE}
COPY --from=build /opt/fattn /opt/fattn
RUN echo /opt/fattn/lib >/etc/ld.so.conf.d/fattn.conf && ldconfig
ENV PATH=/opt/fattn/bin:${PATH} FATTN_CACHE_DIR=/opt/fattn/cache
USER 65534
CMD ["fattn", "info"]
