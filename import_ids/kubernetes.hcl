# Import ids of Kubernetes resources, from the documentation and source of the hashicorp/kubernetes provider.

import_id "kubernetes_api_service" {
  also = ["kubernetes_api_service_v1"]
  form = "NAME"
  id   = self.metadata[0].name
}

import_id "kubernetes_cluster_role" {
  also = ["kubernetes_cluster_role_v1"]
  form = "NAME"
  id   = self.metadata[0].name
}

import_id "kubernetes_cluster_role_binding" {
  also = ["kubernetes_cluster_role_binding_v1"]
  form = "NAME"
  id   = self.metadata[0].name
}

import_id "kubernetes_config_map" {
  also = ["kubernetes_config_map_v1"]
  form = "NAMESPACE/NAME"
  id   = "${coalesce(self.metadata[0].namespace, "default")}/${self.metadata[0].name}"
}

import_id "kubernetes_cron_job" {
  also = ["kubernetes_cron_job_v1"]
  form = "NAMESPACE/NAME"
  id   = "${coalesce(self.metadata[0].namespace, "default")}/${self.metadata[0].name}"
}

import_id "kubernetes_csi_driver" {
  also = ["kubernetes_csi_driver_v1"]
  form = "NAME"
  id   = self.metadata[0].name
}

import_id "kubernetes_daemonset" {
  also = ["kubernetes_daemon_set_v1"]
  form = "NAMESPACE/NAME"
  id   = "${coalesce(self.metadata[0].namespace, "default")}/${self.metadata[0].name}"
}

import_id "kubernetes_deployment" {
  also = ["kubernetes_deployment_v1"]
  form = "NAMESPACE/NAME"
  id   = "${coalesce(self.metadata[0].namespace, "default")}/${self.metadata[0].name}"
}

import_id "kubernetes_endpoints" {
  also = ["kubernetes_endpoints_v1"]
  form = "NAMESPACE/NAME"
  id   = "${coalesce(self.metadata[0].namespace, "default")}/${self.metadata[0].name}"
}

import_id "kubernetes_horizontal_pod_autoscaler" {
  also = ["kubernetes_horizontal_pod_autoscaler_v1", "kubernetes_horizontal_pod_autoscaler_v2", "kubernetes_horizontal_pod_autoscaler_v2beta2"]
  form = "NAMESPACE/NAME"
  id   = "${coalesce(self.metadata[0].namespace, "default")}/${self.metadata[0].name}"
}

import_id "kubernetes_ingress" {
  also = ["kubernetes_ingress_v1"]
  form = "NAMESPACE/NAME"
  id   = "${coalesce(self.metadata[0].namespace, "default")}/${self.metadata[0].name}"
}

import_id "kubernetes_ingress_class" {
  also = ["kubernetes_ingress_class_v1"]
  form = "NAME"
  id   = self.metadata[0].name
}

import_id "kubernetes_job" {
  also = ["kubernetes_job_v1"]
  form = "NAMESPACE/NAME"
  id   = "${coalesce(self.metadata[0].namespace, "default")}/${self.metadata[0].name}"
}

import_id "kubernetes_limit_range" {
  also = ["kubernetes_limit_range_v1"]
  form = "NAMESPACE/NAME"
  id   = "${coalesce(self.metadata[0].namespace, "default")}/${self.metadata[0].name}"
}

import_id "kubernetes_manifest" {
  form = "apiVersion=VERSION,kind=KIND,[namespace=NAMESPACE,]name=NAME"
  id   = "apiVersion=${self.manifest.apiVersion},kind=${self.manifest.kind},${try("namespace=${self.manifest.metadata.namespace},", "")}name=${self.manifest.metadata.name}"
}

import_id "kubernetes_mutating_webhook_configuration" {
  also = ["kubernetes_mutating_webhook_configuration_v1"]
  form = "NAME"
  id   = self.metadata[0].name
}

import_id "kubernetes_namespace" {
  also = ["kubernetes_namespace_v1"]
  form = "NAME"
  id   = self.metadata[0].name
}

import_id "kubernetes_network_policy" {
  also = ["kubernetes_network_policy_v1"]
  form = "NAMESPACE/NAME"
  id   = "${coalesce(self.metadata[0].namespace, "default")}/${self.metadata[0].name}"
}

import_id "kubernetes_persistent_volume" {
  also = ["kubernetes_persistent_volume_v1"]
  form = "NAME"
  id   = self.metadata[0].name
}

import_id "kubernetes_persistent_volume_claim" {
  also = ["kubernetes_persistent_volume_claim_v1"]
  form = "NAMESPACE/NAME"
  id   = "${coalesce(self.metadata[0].namespace, "default")}/${self.metadata[0].name}"
}

import_id "kubernetes_pod" {
  also = ["kubernetes_pod_v1"]
  form = "NAMESPACE/NAME"
  id   = "${coalesce(self.metadata[0].namespace, "default")}/${self.metadata[0].name}"
}

import_id "kubernetes_pod_disruption_budget" {
  also = ["kubernetes_pod_disruption_budget_v1"]
  form = "NAMESPACE/NAME"
  id   = "${coalesce(self.metadata[0].namespace, "default")}/${self.metadata[0].name}"
}

import_id "kubernetes_priority_class" {
  also = ["kubernetes_priority_class_v1"]
  form = "NAME"
  id   = self.metadata[0].name
}

import_id "kubernetes_replication_controller" {
  also = ["kubernetes_replication_controller_v1"]
  form = "NAMESPACE/NAME"
  id   = "${coalesce(self.metadata[0].namespace, "default")}/${self.metadata[0].name}"
}

import_id "kubernetes_resource_quota" {
  also = ["kubernetes_resource_quota_v1"]
  form = "NAMESPACE/NAME"
  id   = "${coalesce(self.metadata[0].namespace, "default")}/${self.metadata[0].name}"
}

import_id "kubernetes_role" {
  also = ["kubernetes_role_v1"]
  form = "NAMESPACE/NAME"
  id   = "${coalesce(self.metadata[0].namespace, "default")}/${self.metadata[0].name}"
}

import_id "kubernetes_role_binding" {
  also = ["kubernetes_role_binding_v1"]
  form = "NAMESPACE/NAME"
  id   = "${coalesce(self.metadata[0].namespace, "default")}/${self.metadata[0].name}"
}

import_id "kubernetes_runtime_class_v1" {
  form = "NAME"
  id   = self.metadata[0].name
}

import_id "kubernetes_secret" {
  also = ["kubernetes_secret_v1"]
  form = "NAMESPACE/NAME"
  id   = "${coalesce(self.metadata[0].namespace, "default")}/${self.metadata[0].name}"
}

import_id "kubernetes_service" {
  also = ["kubernetes_service_v1"]
  form = "NAMESPACE/NAME"
  id   = "${coalesce(self.metadata[0].namespace, "default")}/${self.metadata[0].name}"
}

import_id "kubernetes_service_account" {
  also = ["kubernetes_service_account_v1"]
  form = "NAMESPACE/NAME"
  id   = "${coalesce(self.metadata[0].namespace, "default")}/${self.metadata[0].name}"
}

import_id "kubernetes_stateful_set" {
  also = ["kubernetes_stateful_set_v1"]
  form = "NAMESPACE/NAME"
  id   = "${coalesce(self.metadata[0].namespace, "default")}/${self.metadata[0].name}"
}

import_id "kubernetes_storage_class" {
  also = ["kubernetes_storage_class_v1"]
  form = "NAME"
  id   = self.metadata[0].name
}

import_id "kubernetes_validating_webhook_configuration" {
  also = ["kubernetes_validating_webhook_configuration_v1"]
  form = "NAME"
  id   = self.metadata[0].name
}
