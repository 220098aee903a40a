"""The SDK of lab/fake_cloud.py."""

import os
from types import SimpleNamespace

import requests


class CloudError(Exception):
    pass


class NotFoundError(CloudError):
    pass


def _call(operation, **arguments):
    response = requests.post(f"{os.environ['LAB_CLOUD']}/{operation}", json=arguments)
    if not response.ok:
        raise (NotFoundError if response.status_code == 404 else CloudError)(response.status_code)
    return response.json(object_hook=lambda fields: SimpleNamespace(**fields))


def delete_bucket(name):
    _call("delete_bucket", name=name)


def create_disk(**options):
    return _call("create_disk", **options)


def attach_policy(disk, policy):
    _call("attach_policy", disk=disk, policy=policy)


def list_disks(tag):
    return _call("list_disks", tag=tag)


def delete_disk(disk):
    _call("delete_disk", disk=disk)
