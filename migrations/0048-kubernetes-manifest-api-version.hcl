migration "kubernetes-manifest-api-version" {
  revision = 1
  summary  = "A manifest would be replaced because only its API version changes"
  effect   = "lasting"
  phase    = "values"
  symptom  = "A new apiVersion, such as v1 for v1beta1, forces the replacement of a kubernetes_manifest"
  links    = ["https://github.com/hashicorp/terraform-provider-kubernetes/issues/2743"]

  why = <<-EOT
    Kubernetes serves one object under every version of its API group, but the provider replaces a kubernetes_manifest
    whose apiVersion changes. The patch stores the new version in the manifest and in the object.
  EOT

  caution = <<-EOT
    With another group, kind, name or namespace, the configuration means another object, and there is no finding. If
    the two versions have different fields, the stored object may not fit the new one. So the finding is suspected
    until `doctor` or --verify proves it in your directory.
  EOT

  proven = <<-EOT
    With kubernetes 3.1.0 and a real API server, the plan replaces a Role that goes from v1beta1 to v1 before the patch,
    and has no change after it.
  EOT

  next = "Run `terraform plan`: it should keep the object."

  locals {
    wanted     = known(plan) ? try(plan.after.manifest, null) : try(config.manifest, null)
    old        = try(self.manifest.apiVersion, null)
    new        = try(local.wanted.apiVersion, null)
    is_changed = known(local.new) && local.new != null && local.old != null && local.new != local.old
    identities = [for manifest in [self.manifest, local.wanted] : [
      replace_regex(manifest.apiVersion, "[^/]*$", ""), try(manifest.kind, null),
      try(manifest.metadata.name, null), try(manifest.metadata.namespace, null),
    ]]
  }

  match {
    providers = ["hashicorp/kubernetes"]
    types     = ["kubernetes_manifest"]
    when      = (known(plan) || known(config)) && local.is_changed
  }

  edit {
    at  = [manifest.apiVersion, object.apiVersion]
    set = local.new
  }

  rule_out {
    when    = local.identities[0] != local.identities[1]
    because = "its group, kind, name or namespace changes too, so it is another object"
  }

  suspect {
    because      = "the two versions may have different fields"
    until_proven = true
  }

  test "both versions change" {
    verdict = "suspected"
    config  = "manifest = { apiVersion = \"example.test/v1\", kind = \"Job\" }"
    before  = { manifest = { apiVersion = "example.test/v1beta1", kind = "Job" }, object = { apiVersion = "example.test/v1beta1" } }
    after   = { manifest = { apiVersion = "example.test/v1", kind = "Job" }, object = { apiVersion = "example.test/v1" } }
  }

  test "another group is another object" {
    config = "manifest = { apiVersion = \"other.test/v1\", kind = \"Job\" }"
    before = { manifest = { apiVersion = "example.test/v1beta1", kind = "Job" } }
  }

  test "so is another kind" {
    plan   = { after = { manifest = { apiVersion = "example.test/v1", kind = "Task" } } }
    before = { manifest = { apiVersion = "example.test/v1beta1", kind = "Job" } }
  }

  test "the version stays" {
    config = "manifest = { apiVersion = \"v1\", kind = \"Pod\" }"
    before = { manifest = { apiVersion = "v1", kind = "Pod" } }
  }
}
