import re

from listenpost_server.people.tables import Person, PersonInvitation
from tests.server.campaigning import post, sqlite_only
from tests.server.messages import rows

PASSWORD = "a long enough password"


def link_from(admin, **fields):
    return re.search(r"/welcome/[\w-]+", admin.post("/people", data=fields).text)[0]


def join(client, link, name):
    return client.post(link, data={"name": name, "password": PASSWORD}).status_code


def test_a_shared_link_admits_so_many_annotators_and_can_be_withdrawn(study, client_of):
    admin = client_of("admin")
    link = link_from(admin, role="annotator", places=2)
    names = ("Annotator 1", "annotator 1", "Annotator 2", "Annotator 3")
    assert [join(client_of(), link, name) for name in names] == [303, 400, 303, 400]
    assert [person.role for person in rows(study, Person)] == ["admin", "annotator", "annotator"]
    assert "Only annotators can share" in admin.post("/people", data={"role": "lead", "places": 2}).text

    link = link_from(admin, role="lead")
    post(admin, "/people/withdraw", link=rows(study, PersonInvitation)[0].token_hash)
    assert "used or has expired" in client_of().get(link).text


@sqlite_only
def test_a_new_role_holds_at_once_and_someone_removed_cannot_come_back_by_themselves(study, client_of):
    admin, person = client_of("admin"), client_of()
    join(person, link_from(admin, role="annotator"), "Annotator 1")
    path, login = f"/people/{rows(study, Person)[1].id}/role", {"name": "Annotator 1", "password": PASSWORD}
    post(admin, path, role="viewer")
    assert [person.get(page).status_code for page in ("/review", "/detections")] == [403, 200]

    reset = re.search(r"/welcome/[\w-]+", admin.post("/people/reset", data={"name": "Annotator 1"}).text)[0]
    post(admin, path, role="removed")
    assert person.get("/detections").headers["location"] == "/login"
    assert (person.post("/login", data=login).status_code, join(person, reset, "Annotator 1")) == (401, 400)
    post(admin, path, role="annotator")
    assert person.post("/login", data=login).status_code == 303
    assert "your own role" in admin.post(f"/people/{admin.person.id}/role", data={"role": "viewer"}).text
