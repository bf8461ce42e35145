migration "aks-service-principal-set-keys" {
  revision = 1
  summary  = "service_principal is stored under a set hash"
  effect   = "lasting"
  phase    = "values"
  symptom  = "azurerm 1.35.0 panics while it refreshes an AKS cluster"

  why = <<-EOT
    Up to azurerm 1.33.1, service_principal was a set, which flat attributes store under a hash.
    From 1.34.0 it is a list, and azurerm 1.35.0 panics when it refreshes the old keys.
  EOT

  caution = <<-EOT
    The hash keys are right for as long as you use azurerm 1.33.1 or earlier.
  EOT

  proven = <<-EOT
    With Terraform 0.11.14 and azurerm 1.35.0, the plan is clean after this patch and that of the secret, against a
    mock of Azure. The hash keys were injected, since no build of 1.33 can be installed.
  EOT

  next = <<-EOT
    Run `terraform plan` with azurerm 1.35.0 or later. Leave this unpatched while you still use 1.33.1
    or earlier, for which the hash keys are right.
  EOT

  match {
    providers = ["hashicorp/azurerm"]
    types     = ["azurerm_kubernetes_cluster"]
  }

  edit {
    at    = [service_principal]
    rekey = true
  }

  rule_out {
    when    = version_in(provider.version, "< 1.34.0")
    because = "the hash keys are right for azurerm ${provider.version}"
  }

  test "a hash becomes index 0" {
    encoding = "flat"
    verdict  = "confirmed"
    before   = { "service_principal.#" = "1", "service_principal.1873144827.client_id" = "app" }
    after    = { "service_principal.#" = "1", "service_principal.0.client_id" = "app" }
  }

  test "an old provider needs the hash" {
    encoding         = "flat"
    provider_version = "1.33.1"
    before           = { "service_principal.#" = "1", "service_principal.1873144827.client_id" = "app" }
  }

  test "index 0 is kept" {
    encoding = "both"
    before   = { service_principal = [{ client_id = "app" }] }
  }
}
