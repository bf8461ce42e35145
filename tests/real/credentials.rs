//! Each way of signing in, against stand-ins for the clouds under their real host names.
//!
//! These need no other program. They are here because the namespace guarantees that nothing leaves loopback.

use serde_json::{Value, json};
use sha2::Digest;

use crate::gcs_mock::Gcs;
use crate::servers::KEY;
use crate::support::server::{Fate, Request, Response, Server};
use crate::support::*;

fn clouds(request: &Request, gcs: &Gcs) -> Response {
    let (host, body) = (request.url.host_str().unwrap(), request.text());
    let token = |name: &str| {
        Response::json(200, json!({"access_token": name, "token_type": "Bearer", "expires_in": 3600}))
    };
    match host {
        "sts.eu-west-1.amazonaws.com" => {
            let action = if body.contains("WebIdentityToken=hunter-jwt") {
                "AssumeRoleWithWebIdentity"
            } else {
                "AssumeRole"
            };
            let keys = format!(
                "<AccessKeyId>{action}</AccessKeyId><SecretAccessKey>hunter</SecretAccessKey><SessionToken>hunter</SessionToken>"
            );
            let credentials =
                format!("<Credentials>{keys}<Expiration>2999-01-01T00:00:00Z</Expiration></Credentials>");
            Response::new(
                200,
                format!(
                    "<{action}Response><{action}Result>{credentials}</{action}Result></{action}Response>"
                ),
            )
        }
        "portal.sso.eu-west-1.amazonaws.com" => {
            let keys = json!({"accessKeyId": "SSO", "secretAccessKey": "hunter", "sessionToken": "hunter", "expiration": 32503680000000u64});
            Response::json(200, json!({"roleCredentials": keys}))
        }
        "login.microsoftonline.com" if body.contains("client_secret=hunter-secret") => {
            token("hunter-by-secret")
        }
        "login.microsoftonline.com" if body.contains("client_assertion=hunter-jwt") => {
            token("hunter-by-oidc")
        }
        "github.example.test" => Response::json(200, json!({"value": "hunter-jwt"})),
        "127.0.0.1" if request.header("metadata") == Some("true") => token("hunter-by-identity"),
        "management.azure.com"
            if request.url.path().ends_with(
                "/subscriptions/s/resourceGroups/g/providers/Microsoft.Storage/storageAccounts/lab/listKeys",
            ) =>
        {
            Response::json(200, json!({"keys": [{"value": KEY}]}))
        }
        "management.azure.com"
            if request
                .url
                .path()
                .ends_with("/resourceGroups/zoned/providers/Microsoft.Storage/storageAccounts/lab") =>
        {
            Response::json(
                200,
                json!({"properties": {"primaryEndpoints": {"blob": "https://zone.example.test/"}}}),
            )
        }
        "management.azure.com" if request.url.path().contains("/resourceGroups/zoned/") => {
            Response::json(200, json!({"keys": [{"value": KEY}]}))
        }
        "127.0.0.1" if request.url.path() == "/latest/api/token" => {
            Response::new(200, "hunter").with("x-aws-ec2-metadata-token-ttl-seconds", 21600)
        }
        "127.0.0.1" if request.url.path().ends_with("/security-credentials/") => Response::new(200, "role"),
        "127.0.0.1" if request.url.path().ends_with("/security-credentials/role") => Response::json(
            200,
            json!({"Code": "Success", "AccessKeyId": "INSTANCE", "SecretAccessKey": "hunter", "Token": "hunter", "Expiration": "2999-01-01T00:00:00Z"}),
        ),
        "oauth2.googleapis.com" => token("hunter-by-refresh"),
        "iamcredentials.googleapis.com"
            if request.url.path().contains("/robot@p.iam.gserviceaccount.com:") =>
        {
            Response::json(
                200,
                json!({"accessToken": "hunter-by-impersonation", "expireTime": "2999-01-01T00:00:00Z"}),
            )
        }
        "storage.googleapis.com" => gcs.handle(request),
        "states.s3.eu-west-1.amazonaws.com" | "lab.blob.core.windows.net" | "zone.example.test" => {
            Response::new(200, fixture(PHANTOM))
        }
        _ => Response::json(400, json!({"error": "invalid_request", "error_description": body})),
    }
}

/// Reads `url` with these files and `NAME=VALUE` words: variables in capitals, backend settings in lower case.
fn assert_signs_in(url: &str, files: &[(&str, String)], cases: &[(&str, &str)]) {
    let gcs = Gcs::default();
    gcs.put(json!({"name": "a"}), &fixture(PHANTOM));
    let server = Server::start(move |request| clouds(request, &gcs));
    for (words, expected) in cases {
        let mut sandbox = Sandbox::new();
        server.stand_in_for_the_clouds(&mut sandbox);
        files.iter().for_each(|(name, content)| sandbox.write(name, content));
        sandbox.shell("[ ! -e az ] || chmod +x az").ok();
        sandbox.set("PATH", sandbox.path("").display());
        let mut arguments = format!("plan {url}");
        for word in words.replace("SERVER", &server.url()).split_whitespace() {
            match word.split_once('=').unwrap() {
                (name, value) if name.starts_with(char::is_uppercase) => sandbox.set(name, value),
                _ => arguments += &format!(" --backend-config {word}"),
            }
        }
        server.intercept(|_| Fate::Pass);
        sandbox.run(&arguments).ok().says("1 to patch");
        let last = server.requests().pop().unwrap();
        let authorization =
            format!("{} {}", last.url.host_str().unwrap(), last.header("authorization").unwrap());
        assert!(authorization.contains(expected), "{words}: {authorization}");
        server.intercept(|_| Fate::Refuse(403));
        sandbox.run(&arguments).exits(1).never_says("hunter");
    }
}

#[test]
fn aws() {
    let role = "arn:aws:iam::111111111111:role/r";
    let config = format!(
        "[default]\nregion = eu-west-1\n[profile keys]\nregion = eu-west-1\n\
         [profile role]\nregion = eu-west-1\nrole_arn = {role}\nsource_profile = keys\n\
         [profile sso]\nregion = eu-west-1\nsso_start_url = https://sso.example.test\nsso_region = eu-west-1\nsso_account_id = 1\nsso_role_name = r\n"
    );
    let cache = format!(
        ".aws/sso/cache/{}.json",
        base16ct::lower::encode_string(&sha1::Sha1::digest("https://sso.example.test"))
    );
    let files = [
        (".aws/config", config),
        (".aws/credentials", "[keys]\naws_access_key_id = PROFILE\naws_secret_access_key = hunter\n".into()),
        ("other", "[default]\naws_access_key_id = OTHER\naws_secret_access_key = hunter\n".into()),
        (&cache, json!({"accessToken": "hunter", "expiresAt": "2999-01-01T00:00:00Z"}).to_string()),
        ("jwt", "hunter-jwt".into()),
    ];
    let keys = "AWS_ACCESS_KEY_ID=ENVIRONMENT AWS_SECRET_ACCESS_KEY=hunter";
    let identity = "assume_role_with_web_identity";
    assert_signs_in(
        "s3://states/a",
        &files,
        &[
            (keys, "=ENVIRONMENT/"),
            (&format!("{keys} access_key=SETTING secret_key=hunter"), "=SETTING/"),
            (&format!("{keys} profile=keys"), "=PROFILE/"),
            ("shared_credentials_files=[\"other\"]", "=OTHER/"),
            ("AWS_PROFILE=role", "=AssumeRole/"),
            ("AWS_PROFILE=sso", "=SSO/"),
            ("AWS_DEFAULT_PROFILE=keys", "=PROFILE/"),
            ("AWS_DEFAULT_PROFILE=role AWS_PROFILE=keys", "=PROFILE/"),
            ("AWS_ACCESS_KEY=OLDER AWS_SECRET_KEY=hunter AWS_PROFILE=keys", "=OLDER/"),
            ("AWS_SHARED_CONFIG_FILE=other AWS_REGION=eu-west-1", "=OTHER/"),
            ("AWS_EC2_METADATA_DISABLED=false AWS_METADATA_URL=SERVER", "=INSTANCE/"),
            (
                &format!("{keys} assume_role={{role_arn=\"{role}\",external_id=\"e\",duration=\"1h\"}}"),
                "=AssumeRole/",
            ),
            (&format!("AWS_ROLE_ARN={role} AWS_WEB_IDENTITY_TOKEN_FILE=jwt"), "=AssumeRoleWithWebIdentity/"),
            (
                &format!("{identity}.role_arn={role} {identity}.web_identity_token_file=jwt"),
                "=AssumeRoleWithWebIdentity/",
            ),
            (&format!("{keys} SSL_CERT_FILE=other AWS_CA_BUNDLE=.ca.pem"), "=ENVIRONMENT/"),
        ],
    );
    Sandbox::new().run("plan s3://states/a --backend-config region=eu-west-1").fails("cannot sign in to AWS");
}

#[test]
fn azure() {
    let az = "#!/bin/sh\necho '{\"accessToken\": \"hunter-by-cli\", \"id\": \"s\"}'\n";
    let (app, entra) = ("ARM_TENANT_ID=t ARM_CLIENT_ID=c", "use_azuread_auth=true");
    let github = "ACTIONS_ID_TOKEN_REQUEST_URL=https://github.example.test/t?a=b ACTIONS_ID_TOKEN_REQUEST_TOKEN=hunter";
    assert_signs_in(
        "azurerm://lab/states/a",
        &[("az", az.into()), ("jwt", "hunter-jwt\n".into())],
        &[
            (&format!("access_key={KEY}"), "SharedKey lab:"),
            (entra, "Bearer hunter-by-cli"),
            ("resource_group_name=g", "SharedKey lab:"),
            ("resource_group_name=zoned", "zone.example.test SharedKey lab:"),
            (&format!("{app} {entra} use_oidc=true AZURE_FEDERATED_TOKEN_FILE=jwt"), "Bearer hunter-by-oidc"),
            (
                &format!("{app} ARM_CLIENT_SECRET=hunter-secret ARM_USE_AZUREAD=true"),
                "Bearer hunter-by-secret",
            ),
            (
                &format!("{app} ARM_CLIENT_SECRET=hunter-secret ARM_SUBSCRIPTION_ID=s resource_group_name=g"),
                "SharedKey lab:",
            ),
            (&format!("{app} {entra} use_oidc=true oidc_token_file_path=jwt"), "Bearer hunter-by-oidc"),
            (&format!("{app} {entra} ARM_USE_OIDC=true {github}"), "Bearer hunter-by-oidc"),
            (
                &format!("{app} {entra} use_aks_workload_identity=true AZURE_FEDERATED_TOKEN_FILE=jwt"),
                "Bearer hunter-by-oidc",
            ),
            (&format!("{entra} use_msi=true msi_endpoint=SERVER/token"), "Bearer hunter-by-identity"),
        ],
    );
}

#[test]
fn google() {
    let user = json!({"type": "authorized_user", "client_id": "c", "client_secret": "hunter", "refresh_token": "hunter"});
    let key = rcgen::KeyPair::generate_for(&rcgen::PKCS_RSA_SHA256).unwrap().serialize_pem();
    let account: Value = json!({"type": "service_account", "client_email": "a@p", "private_key_id": "1", "private_key": key, "project_id": "p"});
    let robot = "impersonate_service_account=robot@p.iam.gserviceaccount.com";
    assert_signs_in(
        "gs://states/a",
        &[
            (".config/gcloud/application_default_credentials.json", user.to_string()),
            ("key.json", account.to_string()),
        ],
        &[
            ("", "Bearer hunter-by-refresh"),
            ("GOOGLE_OAUTH_ACCESS_TOKEN=hunter-given credentials=key.json", "Bearer hunter-given"),
            ("GOOGLE_CREDENTIALS=key.json", "Bearer eyJ"),
            ("GOOGLE_APPLICATION_CREDENTIALS=key.json", "Bearer eyJ"),
            (robot, "Bearer hunter-by-impersonation"),
            (&format!("{robot} access_token=hunter-given"), "Bearer hunter-by-impersonation"),
        ],
    );
}
