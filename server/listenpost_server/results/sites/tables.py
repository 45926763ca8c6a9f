from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column, relationship

from ...database.base import Base, Key, Number


class Site(Base):
    __tablename__ = "sites"

    id: Mapped[Number]
    name: Mapped[str] = mapped_column(unique=True)
    latitude: Mapped[float | None]
    longitude: Mapped[float | None]
    # Of local time. Without one, local time is the recorder's clock.
    timezone: Mapped[str | None]


class SiteName(Base):
    """Every name that a site has had, in lower case, since devices and tables go on using old ones."""

    __tablename__ = "site_names"

    name: Mapped[Key]
    site_id: Mapped[int] = mapped_column(ForeignKey(Site.id))

    site: Mapped[Site] = relationship(lazy="joined", innerjoin=True)


class DeploymentRow(Base):
    """Overrules the site that a recording came with. Times are clock seconds, on the recorder's clock."""

    __tablename__ = "deployments"

    id: Mapped[Number]
    recorder: Mapped[str] = mapped_column(index=True)
    site_id: Mapped[int] = mapped_column(ForeignKey(Site.id))
    start_s: Mapped[float | None]
    end_s: Mapped[float | None]

    site: Mapped[Site] = relationship(lazy="joined", innerjoin=True)
