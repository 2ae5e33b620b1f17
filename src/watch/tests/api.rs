use std::future::ready;

use serde_json::json;

use crate::snapshot::Kind;
use crate::watch::api::{ApiResource, Error, resource_at, try_each_version};
use crate::watch::mock::{MockApiServer, failure};

#[tokio::test(start_paused = true)]
async fn an_object_is_asked_for_at_its_own_path() {
    let mut server = MockApiServer::serving(&[]);
    let client = server.client.clone();
    for (resource, namespace, path) in [
        (resource_at(Kind::Node, "v1"), None, "/api/v1/nodes/a.b"),
        (client.discover("", "pods").await.unwrap().remove(0), Some("team"), "/api/v1/namespaces/team/pods/a.b"),
        (resource_at(Kind::NodePool, "v1"), None, "/apis/karpenter.sh/v1/nodepools/a.b"),
    ] {
        let answer = async { server.expect(path).await.answer(&json!({})) };
        let (object, ()) = tokio::join!(client.get(&resource, namespace, "a.b"), answer);
        assert_eq!(object.unwrap().as_deref(), Some("{}"));
    }
}

#[tokio::test(start_paused = true)]
async fn a_name_that_no_object_can_have_is_never_asked_for() {
    let server = MockApiServer::serving(&[]);
    let queues = resource_at(Kind::LocalQueue, "v1beta2");
    for bad in ["", "..", "a/status", "a?watch=1", "a%2Fb", "a b", "é", "Batch", &"a".repeat(254)] {
        for (namespace, name) in [("team", bad), (bad, "batch")] {
            assert_eq!(server.client.get(&queues, Some(namespace), name).await.unwrap(), None, "{bad}");
        }
    }
    assert!(server.is_idle());
}

#[tokio::test]
async fn the_first_version_that_answers_wins_and_not_found_hides_no_other_error() {
    // Each version is named after the status code that reading it gives.
    let read = |resource: ApiResource| {
        let code: u16 = resource.version.parse().unwrap();
        let error = Error::from(kube::Error::Api(serde_json::from_value(failure(code)).unwrap()));
        ready(if code < 400 { Ok(code) } else { Err(error) })
    };
    for (codes, expected) in [
        (&[][..], Ok(None)),
        (&["500", "200", "201"], Ok(Some(200))),
        (&["404", "500", "403", "404"], Err(500)),
        (&["404", "404"], Err(404)),
    ] {
        let versions = codes.iter().map(|code| resource_at(Kind::Cohort, code)).collect();
        let outcome = try_each_version(versions, read).await.map_err(|error| error.status().unwrap().code);
        assert_eq!(outcome, expected, "{codes:?}");
    }
}
