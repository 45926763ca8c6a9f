"""The pages under Devices."""

from fastapi import APIRouter

from ..brokers import pages as brokers
from . import admin, devices, releases

router = APIRouter()
# The page of a device comes last, since its path would take in all the others.
for part in (brokers, admin, releases, devices):
    router.include_router(part.router)
