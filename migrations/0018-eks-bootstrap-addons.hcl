migration "eks-bootstrap-addons" {
  revision = 1
  summary  = "An imported EKS cluster would be replaced for bootstrap_self_managed_addons"
  effect   = "lasting"
  phase    = "values"
  symptom  = "bootstrap_self_managed_addons forces the replacement of an EKS cluster after an import"
  links    = ["https://github.com/hashicorp/terraform-provider-aws/issues/39058"]

  why = <<-EOT
    AWS never returns bootstrap_self_managed_addons, so an import with aws 5.100.0 stores false where the default is
    true, and the plan replaces the cluster. The patch stores the planned value.
  EOT

  caution = <<-EOT
    A wanted change looks the same, so it is patched only when named, and only if it is the plan's one cause to
    replace the cluster. It changes no add-on.
  EOT

  proven = "With aws 5.100.0 against moto, the plan replaces an imported cluster before the patch, and has no change after it."
  next   = "Run `terraform plan`: it should keep the cluster."

  locals {
    is_wanted = try(config.bootstrap_self_managed_addons == false, false)
  }

  needs "plan" {
    when = (try(self.bootstrap_self_managed_addons == false, false) && !version_in(provider.version, ">= 6.0.0")
    && !(known(config) && local.is_wanted))
  }

  match {
    providers = ["hashicorp/aws"]
    types     = ["aws_eks_cluster"]
    when      = known(plan) && contains(plan.replace_paths, "bootstrap_self_managed_addons")
  }

  edit {
    at  = [bootstrap_self_managed_addons]
    set = planned
  }

  rule_out {
    when    = plan.is_forced || length(plan.replace_paths) > 1
    because = "the plan has another cause to replace the cluster"
  }

  suspect {
    because         = "the plan replaces the cluster, and a wanted change looks the same"
    only_when_named = true
  }

  test "the planned value is stored" {
    verdict = "suspected"
    plan    = { replace_paths = [["bootstrap_self_managed_addons"]], after = { bootstrap_self_managed_addons = true } }
    before  = { bootstrap_self_managed_addons = false }
    after   = { bootstrap_self_managed_addons = true }
  }

  test "the cluster is replaced anyway" {
    plan   = { replace_paths = [["bootstrap_self_managed_addons"], ["name"]], after = { bootstrap_self_managed_addons = true } }
    before = { bootstrap_self_managed_addons = false }
  }
}
