migration "kubernetes-v1-types" {
  revision = 2
  summary  = "The configuration has the _v1 type, and the state the old one"
  effect   = "lasting"
  phase    = "structure"
  symptom  = "Renaming a type to its _v1 twin would delete the object"
  errors   = ["Move Resource State Not Supported"]
  links    = ["https://github.com/hashicorp/terraform-provider-kubernetes/issues/2812"]

  why = <<-EOT
    Renaming a type to its _v1 twin makes the plan delete the object, and a moved block is refused. For 26 pairs
    the provider has one implementation, so the patch changes the type, and the dependencies that name it.
  EOT

  caution = <<-EOT
    Made before the configuration is renamed, this edit would have the plan destroy the objects. So it is offered
    only where the new type is declared and the old one is not. Cron jobs, ingresses, webhook configurations, CSI
    drivers, autoscalers, disruption budgets and certificate signing requests differ from their twins, and are left.
  EOT

  proven = <<-EOT
    With kubernetes 3.1.0 and a real API server, the plan destroys a namespace, a config map and a secret before the
    patch, and has no change after it. The other pairs rest on the provider's source.
  EOT

  next = "Run `terraform plan`: it should neither destroy nor create the object."

  needs "configuration" {}

  locals {
    new_type    = resource.type == "kubernetes_daemonset" ? "kubernetes_daemon_set_v1" : "${resource.type}_v1"
    was_renamed = declares_type(local.new_type) && !declares_type(resource.type)
  }

  match {
    providers = ["hashicorp/kubernetes"]
    when      = known(local.was_renamed) && local.was_renamed
    types = [
      "kubernetes_namespace", "kubernetes_api_service", "kubernetes_cluster_role", "kubernetes_cluster_role_binding",
      "kubernetes_config_map", "kubernetes_daemonset", "kubernetes_default_service_account", "kubernetes_deployment",
      "kubernetes_endpoints", "kubernetes_ingress_class", "kubernetes_job", "kubernetes_limit_range",
      "kubernetes_network_policy", "kubernetes_persistent_volume", "kubernetes_persistent_volume_claim",
      "kubernetes_pod", "kubernetes_priority_class", "kubernetes_replication_controller", "kubernetes_resource_quota",
      "kubernetes_role", "kubernetes_role_binding", "kubernetes_secret", "kubernetes_service",
      "kubernetes_service_account", "kubernetes_stateful_set", "kubernetes_storage_class",
    ]
  }

  edit {
    field = type
    set   = local.new_type
  }

  hold {
    when    = version_in(provider.version, "< 2.7.0")
    because = "kubernetes ${provider.version} cannot read it as ${local.new_type}. Upgrade the provider to 2.7.0 or later first"
  }

  rule_out {
    when    = moved_to != null && !endswith(".${moved_to}", ".${local.new_type}.${resource.name}")
    because = "a moved or removed block says what becomes of it"
  }

  confirm {
    because = "the configuration declares it as ${local.new_type}"
  }

  test "the type changes, and its dependents follow" {
    verdict = "confirmed"
    config  = "resource \"kubernetes_daemon_set_v1\" \"a\" {}"
    resources = [
      { type = "kubernetes_daemonset", name = "a" },
      { type = "other", instances = [{ dependencies = ["kubernetes_daemonset.a", "kubernetes_daemonset.ab"] }] },
    ]
    after_resources = [
      { type = "kubernetes_daemon_set_v1", name = "a" },
      { type = "other", instances = [{ dependencies = ["kubernetes_daemon_set_v1.a", "kubernetes_daemonset.ab"] }] },
    ]
  }

  test "the state has the new address already" {
    verdict   = "confirmed"
    config    = "resource \"kubernetes_namespace_v1\" \"test\" {}"
    resources = [{ type = "kubernetes_namespace" }, { type = "kubernetes_namespace_v1" }]
  }

  test "the configuration is not renamed yet" {
    config    = "resource \"kubernetes_namespace\" \"test\" {}\nresource \"kubernetes_namespace_v1\" \"test\" {}"
    resources = [{ type = "kubernetes_namespace" }]
  }

  test "it is moved to another name" {
    config    = "resource \"kubernetes_namespace_v1\" \"test\" {}\nmoved {\nfrom = kubernetes_namespace.test\nto = kubernetes_namespace.old[0]\n}"
    resources = [{ type = "kubernetes_namespace" }]
  }

  test "it is removed" {
    config    = "resource \"kubernetes_namespace_v1\" \"test\" {}\nremoved {\nfrom = kubernetes_namespace.test\n}"
    resources = [{ type = "kubernetes_namespace" }]
  }

  test "the move that the provider refuses is made" {
    config          = "resource \"kubernetes_namespace_v1\" \"test\" {}\nmoved {\nfrom = kubernetes_namespace.test\nto = kubernetes_namespace_v1.test\n}"
    resources       = [{ type = "kubernetes_namespace" }]
    after_resources = [{ type = "kubernetes_namespace_v1" }]
  }

  test "without the configuration nothing tells" {
    resources = [{ type = "kubernetes_namespace" }]
  }

  test "an ingress is not its twin" {
    config    = "resource \"kubernetes_ingress_v1\" \"test\" {}"
    resources = [{ type = "kubernetes_ingress" }]
  }

  test "a provider that is too old for the new type holds the patch back" {
    verdict          = "confirmed"
    provider_version = "2.6.1"
    config           = "resource \"kubernetes_namespace_v1\" \"test\" {}"
    resources        = [{ type = "kubernetes_namespace" }]
  }
}
