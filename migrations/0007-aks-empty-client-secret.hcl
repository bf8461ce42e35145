migration "aks-empty-client-secret" {
  revision = 1
  summary  = "The service principal's client_secret is empty"
  effect   = "lasting"
  phase    = "values"
  symptom  = "The plan changes the client_secret of an AKS cluster after an import"
  links    = ["https://github.com/hashicorp/terraform-provider-azurerm/pull/4469"]

  why = <<-EOT
    Azure never returns the secret, so `terraform import`, and azurerm up to 1.33.1, store none.
    The next apply then resets the cluster's credentials, and azurerm 1.34.0 replaces the cluster.
  EOT

  caution = <<-EOT
    It must be the secret that the cluster already uses: a new one that Azure never got cancels its rotation. A
    secret that is there is never overwritten, and none is written under a hash key or for a managed identity.
  EOT

  proven = <<-EOT
    An imported cluster has a diff on azurerm 4.74.0 and on 1.35.0, and a clean plan after the patch and a refresh,
    against a mock of Azure.
  EOT

  next = "Run `terraform plan`: with the secret in the state, service_principal shows no change."

  match {
    providers = ["hashicorp/azurerm"]
    types     = ["azurerm_kubernetes_cluster"]
  }

  variable "client_secret" {
    description = "The service principal's secret"
    type        = string
    sensitive   = true

    warning = <<-EOT
      It must be the secret that the cluster already uses. If your configuration holds a new one that
      Azure never got, writing that here silently cancels the rotation.
    EOT

    # The diff masks the secret, so a slip in it would go unseen.
    refuse {
      when    = try(it != tostring(it), true)
      because = "a string is required; put the secret in double quotes"
    }

    refuse {
      when    = it != trimspace(it) || can(regex("[[:cntrl:]]", it)) || it == "…"
      because = "it has stray white space or a line break, or is a placeholder"
    }

    per "client_id" {
      value = coalesce(try(parent.client_id, null), resource.address)
    }
  }

  # Flat attributes store a null by leaving the key out.
  edit {
    at            = [service_principal[*].client_secret]
    allow_missing = true
    when          = it == null || it == ""
    set           = var.client_secret
  }

  rule_out {
    when    = try(lower(parent.client_id), "") == "msi"
    because = "the cluster uses a managed identity, which has no secret"
  }

  hold {
    when    = hashed
    because = "a secret under a hash key does nothing; run aks-service-principal-set-keys with it, which needs azurerm 1.34.0 or later"
  }

  test "an empty or null secret is filled in, each with its own" {
    encoding = "both"
    vars     = { client_secret = { a = "first", b = "second" } }
    verdict  = "confirmed"
    before   = { service_principal = [{ client_id = "a", client_secret = "" }, { client_id = "b", client_secret = null }] }
    after    = { service_principal = [{ client_id = "a", client_secret = "first" }, { client_id = "b", client_secret = "second" }] }
  }

  test "no secret is ever invented" {
    verdict = "confirmed"
    before  = { service_principal = [{ client_id = "a", client_secret = "" }] }
  }

  test "nothing is written under a hash key" {
    encoding = "flat"
    vars     = { client_secret = "new" }
    verdict  = "confirmed"
    before   = { "service_principal.#" = "1", "service_principal.77.client_id" = "a", "service_principal.77.client_secret" = "" }
  }

  test "a secret that is there is kept" {
    encoding = "both"
    vars     = { client_secret = "new" }
    before   = { service_principal = [{ client_id = "a", client_secret = "old" }] }
  }

  test "a managed identity has no secret" {
    encoding = "both"
    vars     = { client_secret = "new" }
    before   = { service_principal = [{ client_id = "MSI", client_secret = "" }] }
  }
}
