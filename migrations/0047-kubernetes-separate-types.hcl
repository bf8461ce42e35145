migration "kubernetes-separate-types" {
  revision = 2
  summary  = "The configuration has the type for a newer Kubernetes API, and the state the old one"
  effect   = "lasting"
  phase    = "structure"
  subject  = "address"
  symptom  = "The plan destroys an ingress, a cron job, a disruption budget or an autoscaler, and creates its _v1 or _v2 twin"
  errors   = ["Move Resource State Not Supported"]
  links    = ["https://github.com/hashicorp/terraform-provider-kubernetes/issues/2812"]

  why = <<-EOT
    kubernetes_ingress_v1, kubernetes_cron_job_v1, kubernetes_pod_disruption_budget_v1 and
    kubernetes_horizontal_pod_autoscaler_v2 read the same objects as the types without a suffix, through a newer API.
    The provider refuses a `moved` block. The patch changes the type, and keeps the attributes that fit.
  EOT

  caution = <<-EOT
    With another name or namespace, the configuration means another object, and there is no finding. A cluster that
    lacks the newer API does not find the object; `doctor` and --verify then block the patch. The rules of an ingress
    have another form, so plan with a refresh, which reads them.
  EOT

  proven = <<-EOT
    With kubernetes 3.1.0 and real API servers, the plan destroys all four objects before the patch, and has no change
    after it. The autoscaler runs on Kubernetes 1.34, and the others on 1.21, which has both APIs.
  EOT

  next = "Run `terraform plan`: it should neither destroy nor create the object."

  needs "configuration" {}

  locals {
    first_version = resource.type == "kubernetes_horizontal_pod_autoscaler" ? "2.11.0" : "2.7.0"
  }

  match {
    providers = ["hashicorp/kubernetes"]
    types     = ["kubernetes_cron_job", "kubernetes_horizontal_pod_autoscaler", "kubernetes_ingress", "kubernetes_pod_disruption_budget"]
  }

  retype {
    to             = "${resource.type}_${resource.type == "kubernetes_horizontal_pod_autoscaler" ? "v2" : "v1"}"
    schema_version = 0
    keep           = [for name in keys(self) : name if resource.type != "kubernetes_ingress" || name != "spec"]

    same = {
      "metadata[0].name"      = try(self.metadata[0].name, null)
      "metadata[0].namespace" = try(self.metadata[0].namespace, null)
    }
  }

  hold {
    when    = version_in(provider.version, "< ${local.first_version}")
    because = "kubernetes ${provider.version} cannot read it as ${found.type}. Upgrade the provider to ${local.first_version} or later first"
  }

  rule_out {
    when    = try(self.metadata[0].namespace != "default", false) && try(found.config.metadata[0].namespace, null) == null
    because = "the configuration names no namespace, and so means an object in `default`"
  }

  confirm {
    because = "the configuration declares it as ${found.address}"
  }

  test "a cron job keeps every attribute" {
    verdict         = "confirmed"
    config          = "resource \"kubernetes_cron_job_v1\" \"test\" {\n  metadata {\n    name = \"a\"\n  }\n}"
    resources       = [{}]
    fields          = { schema_version = 1 }
    before          = { id = "default/a", metadata = [{ name = "a", namespace = "default" }], spec = [{ schedule = "0 1 * * *" }] }
    after_resources = [{ type = "kubernetes_cron_job_v1" }]
    after_fields    = { schema_version = 0 }
  }

  test "an ingress loses the rules that have another form" {
    config          = "resource \"kubernetes_ingress_v1\" \"test\" {}"
    resources       = [{ type = "kubernetes_ingress" }]
    before          = { id = "default/a", spec = [{ backend = [] }] }
    after_resources = [{ type = "kubernetes_ingress_v1" }]
    after           = { id = "default/a" }
  }

  test "another name is another object" {
    config    = "resource \"kubernetes_cron_job_v1\" \"test\" {\n  metadata {\n    name = \"b\"\n  }\n}"
    resources = [{}]
    before    = { metadata = [{ name = "a", namespace = "default" }] }
  }

  test "so is another namespace" {
    config    = "resource \"kubernetes_cron_job_v1\" \"test\" {\n  metadata {\n    name = \"a\"\n    namespace = \"jobs\"\n  }\n}"
    resources = [{}]
    before    = { metadata = [{ name = "a", namespace = "default" }] }
  }

  test "no namespace means the default one" {
    config    = "resource \"kubernetes_cron_job_v1\" \"test\" {\n  metadata {\n    name = \"a\"\n  }\n}"
    before    = { metadata = [{ name = "a", namespace = "prod" }] }
    resources = [{}]
  }

  test "a provider that is too old for the new type holds the patch back" {
    verdict          = "confirmed"
    provider_version = "2.10.0"
    config           = "resource \"kubernetes_horizontal_pod_autoscaler_v2\" \"test\" {}"
    resources        = [{ type = "kubernetes_horizontal_pod_autoscaler" }]
  }
}
