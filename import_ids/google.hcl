# Import ids of Google Cloud resources, from the documentation and source of the hashicorp/google provider.
# A project, region or zone that the plan does not tell is left to the provider, where the id or a lookup allows it.

import_id "google_artifact_registry_repository" {
  form = "[PROJECT/]LOCATION/NAME"
  id   = known(self.project) ? "projects/${self.project}/locations/${self.location}/repositories/${self.repository_id}" : "${self.location}/${self.repository_id}"
}

import_id "google_bigquery_dataset" {
  form = "[PROJECT/]DATASET"
  id   = known(self.project) ? "projects/${self.project}/datasets/${self.dataset_id}" : self.dataset_id
}

import_id "google_bigquery_table" {
  form = "[PROJECT/]DATASET/TABLE"
  id   = known(self.project) ? "projects/${self.project}/datasets/${self.dataset_id}/tables/${self.table_id}" : "${self.dataset_id}/${self.table_id}"
}

import_id "google_cloud_run_v2_job" {
  form = "[PROJECT/]LOCATION/NAME"
  id   = known(self.project) ? "projects/${self.project}/locations/${self.location}/jobs/${self.name}" : "${self.location}/${self.name}"
}

import_id "google_cloud_run_v2_service" {
  form = "[PROJECT/]LOCATION/NAME"
  id   = known(self.project) ? "projects/${self.project}/locations/${self.location}/services/${self.name}" : "${self.location}/${self.name}"
}

import_id "google_cloud_scheduler_job" {
  form = "[[PROJECT/]REGION/]NAME"
  id   = known(self.project) ? "${self.project}/${self.region}/${self.name}" : known(self.region) ? "${self.region}/${self.name}" : self.name
}

import_id "google_cloudbuild_trigger" {
  form = "projects/PROJECT/locations/LOCATION/triggers/ID"
}

import_id "google_cloudfunctions2_function" {
  form = "[PROJECT/]LOCATION/NAME"
  id   = known(self.project) ? "projects/${self.project}/locations/${self.location}/functions/${self.name}" : "${self.location}/${self.name}"
}

import_id "google_compute_address" {
  form = "PROJECT/REGION/NAME"
  data "google_compute_address" {
    name    = self.name
    project = known(self.project) ? self.project : null
    region  = known(self.region) ? self.region : null
  }
  id = data.id
}

import_id "google_compute_backend_service" {
  form = "[PROJECT/]NAME"
  id   = known(self.project) ? "projects/${self.project}/global/backendServices/${self.name}" : self.name
}

import_id "google_compute_disk" {
  form = "PROJECT/ZONE/NAME"
  data "google_compute_disk" {
    name    = self.name
    project = known(self.project) ? self.project : null
    zone    = known(self.zone) ? self.zone : null
  }
  id = data.id
}

import_id "google_compute_firewall" {
  form = "[PROJECT/]NAME"
  id   = known(self.project) ? "projects/${self.project}/global/firewalls/${self.name}" : self.name
}

import_id "google_compute_global_address" {
  form = "[PROJECT/]NAME"
  id   = known(self.project) ? "projects/${self.project}/global/addresses/${self.name}" : self.name
}

import_id "google_compute_global_forwarding_rule" {
  form = "[PROJECT/]NAME"
  id   = known(self.project) ? "projects/${self.project}/global/forwardingRules/${self.name}" : self.name
}

import_id "google_compute_health_check" {
  form = "[PROJECT/]NAME"
  id   = known(self.project) ? "projects/${self.project}/global/healthChecks/${self.name}" : self.name
}

import_id "google_compute_instance" {
  form = "PROJECT/ZONE/NAME"
  data "google_compute_instance" {
    name    = self.name
    project = known(self.project) ? self.project : null
    zone    = known(self.zone) ? self.zone : null
  }
  id = data.id
}

import_id "google_compute_instance_template" {
  form = "[PROJECT/]NAME"
  id   = known(self.project) ? "projects/${self.project}/global/instanceTemplates/${self.name}" : self.name
}

import_id "google_compute_network" {
  form = "[PROJECT/]NAME"
  id   = known(self.project) ? "projects/${self.project}/global/networks/${self.name}" : self.name
}

import_id "google_compute_route" {
  form = "[PROJECT/]NAME"
  id   = known(self.project) ? "projects/${self.project}/global/routes/${self.name}" : self.name
}

import_id "google_compute_router" {
  form = "[[PROJECT/]REGION/]NAME"
  id   = known(self.project) ? "${self.project}/${self.region}/${self.name}" : known(self.region) ? "${self.region}/${self.name}" : self.name
}

import_id "google_compute_router_nat" {
  form = "[[PROJECT/]REGION/]ROUTER/NAME"
  id   = known(self.project) ? "${self.project}/${self.region}/${self.router}/${self.name}" : known(self.region) ? "${self.region}/${self.router}/${self.name}" : "${self.router}/${self.name}"
}

import_id "google_compute_subnetwork" {
  form = "PROJECT/REGION/NAME"
  data "google_compute_subnetwork" {
    name    = self.name
    project = known(self.project) ? self.project : null
    region  = known(self.region) ? self.region : null
  }
  id = data.id
}

import_id "google_compute_target_https_proxy" {
  form = "[PROJECT/]NAME"
  id   = known(self.project) ? "projects/${self.project}/global/targetHttpsProxies/${self.name}" : self.name
}

import_id "google_compute_url_map" {
  form = "[PROJECT/]NAME"
  id   = known(self.project) ? "projects/${self.project}/global/urlMaps/${self.name}" : self.name
}

import_id "google_container_cluster" {
  form = "[PROJECT/]LOCATION/NAME"
  id   = known(self.project) ? "projects/${self.project}/locations/${self.location}/clusters/${self.name}" : "${self.location}/${self.name}"
}

import_id "google_container_node_pool" {
  form = "[PROJECT/]LOCATION/CLUSTER/NAME"
  id   = startswith(self.cluster, "projects/") ? "${self.cluster}/nodePools/${self.name}" : "${known(self.project) ? "${self.project}/" : ""}${self.location}/${self.cluster}/${self.name}"
}

import_id "google_dns_managed_zone" {
  form = "[PROJECT/]NAME"
  id   = known(self.project) ? "projects/${self.project}/managedZones/${self.name}" : self.name
}

import_id "google_dns_record_set" {
  form = "[PROJECT/]ZONE/NAME/TYPE"
  id   = known(self.project) ? "projects/${self.project}/managedZones/${self.managed_zone}/rrsets/${self.name}/${self.type}" : "${self.managed_zone}/${self.name}/${self.type}"
}

import_id "google_folder" {
  form = "folders/ID"
}

import_id "google_kms_crypto_key" {
  form = "KEY_RING_ID/cryptoKeys/NAME"
  id   = startswith(self.key_ring, "projects/") ? "${self.key_ring}/cryptoKeys/${self.name}" : "${self.key_ring}/${self.name}"
}

import_id "google_kms_key_ring" {
  form = "[PROJECT/]LOCATION/NAME"
  id   = known(self.project) ? "projects/${self.project}/locations/${self.location}/keyRings/${self.name}" : "${self.location}/${self.name}"
}

import_id "google_monitoring_alert_policy" {
  form = "projects/PROJECT/alertPolicies/ID"
}

import_id "google_project" {
  form = "PROJECT"
  id   = self.project_id
}

import_id "google_project_iam_binding" {
  form = "PROJECT ROLE [CONDITION_TITLE]"
  id   = "${self.project} ${self.role}${length(self.condition) > 0 ? " ${self.condition[0].title}" : ""}"
}

import_id "google_project_iam_custom_role" {
  form = "[PROJECT/]ROLE_ID"
  id   = known(self.project) ? "projects/${self.project}/roles/${self.role_id}" : self.role_id
}

import_id "google_project_iam_member" {
  form = "PROJECT ROLE MEMBER [CONDITION_TITLE]"
  id   = "${self.project} ${self.role} ${self.member}${length(self.condition) > 0 ? " ${self.condition[0].title}" : ""}"
}

import_id "google_project_service" {
  form = "PROJECT/SERVICE"
  id   = "${self.project}/${self.service}"
}

import_id "google_pubsub_subscription" {
  form = "[PROJECT/]NAME"
  id   = known(self.project) ? "projects/${self.project}/subscriptions/${self.name}" : self.name
}

import_id "google_pubsub_topic" {
  form = "[PROJECT/]NAME"
  id   = known(self.project) ? "projects/${self.project}/topics/${self.name}" : self.name
}

import_id "google_redis_instance" {
  form = "[[PROJECT/]REGION/]NAME"
  id   = known(self.project) ? "${self.project}/${self.region}/${self.name}" : known(self.region) ? "${self.region}/${self.name}" : self.name
}

import_id "google_secret_manager_secret" {
  form = "[PROJECT/]SECRET_ID"
  id   = known(self.project) ? "projects/${self.project}/secrets/${self.secret_id}" : self.secret_id
}

import_id "google_secret_manager_secret_version" {
  form = "projects/PROJECT/secrets/SECRET_ID/versions/VERSION"
}

import_id "google_service_account" {
  form = "projects/PROJECT/serviceAccounts/EMAIL"
  id   = "projects/${self.project}/serviceAccounts/${known(self.email) ? self.email : "${self.account_id}@${self.project}.iam.gserviceaccount.com"}"
}

import_id "google_service_account_iam_binding" {
  form = "projects/PROJECT/serviceAccounts/EMAIL ROLE [CONDITION_TITLE]"
  id   = "${self.service_account_id} ${self.role}${length(self.condition) > 0 ? " ${self.condition[0].title}" : ""}"
}

import_id "google_service_account_iam_member" {
  form = "projects/PROJECT/serviceAccounts/EMAIL ROLE MEMBER [CONDITION_TITLE]"
  id   = "${self.service_account_id} ${self.role} ${self.member}${length(self.condition) > 0 ? " ${self.condition[0].title}" : ""}"
}

import_id "google_sql_database" {
  form = "[PROJECT/]INSTANCE/NAME"
  id   = known(self.project) ? "projects/${self.project}/instances/${self.instance}/databases/${self.name}" : "${self.instance}/${self.name}"
}

import_id "google_sql_database_instance" {
  form = "[PROJECT/]NAME"
  id   = known(self.project) ? "projects/${self.project}/instances/${self.name}" : self.name
}

import_id "google_sql_user" {
  form = "PROJECT/INSTANCE/[HOST/]NAME"
  id   = join("/", compact([self.project, self.instance, known(self.host) ? self.host : "", self.name]))
}

import_id "google_storage_bucket" {
  form = "[PROJECT/]NAME"
  id   = known(self.project) ? "${self.project}/${self.name}" : self.name
}

import_id "google_storage_bucket_iam_binding" {
  form = "b/BUCKET ROLE [CONDITION_TITLE]"
  id   = "b/${trimprefix(self.bucket, "b/")} ${self.role}${length(self.condition) > 0 ? " ${self.condition[0].title}" : ""}"
}

import_id "google_storage_bucket_iam_member" {
  form = "b/BUCKET ROLE MEMBER [CONDITION_TITLE]"
  id   = "b/${trimprefix(self.bucket, "b/")} ${self.role} ${self.member}${length(self.condition) > 0 ? " ${self.condition[0].title}" : ""}"
}
