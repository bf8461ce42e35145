migration "azurerm-storage-container-id" {
  revision = 1
  summary  = "A storage container has a URL as its id, which azurerm 5.0 cannot read"
  effect   = "lasting"
  phase    = "values"
  errors   = ["parsing the StorageContainer ID: the number of segments didn't match"]
  links    = ["https://github.com/hashicorp/terraform-provider-azurerm/blob/main/internal/services/storage/migration/storage_container_v1_to_v2.go"]

  why = <<-EOT
    A container that was declared with storage_account_name has a blob URL as its id. azurerm 5.0.0 and 5.0.1 take only
    a Resource Manager id, and do not convert the old one. The patch does what the upgrade of 5.1.0 does.
  EOT

  caution = <<-EOT
    The URL is right for azurerm 4, so there is no finding unless the provider is known to be 5.0.0 or later. From 5.1.0
    on, the provider converts the id itself, and the finding is advice. So is one whose resource_manager_id is missing
    or malformed.
  EOT

  proven = <<-EOT
    It rests on the provider's source, and no build of azurerm 5 has run it. It is suspected until `doctor` or --verify
    proves it in your directory.
  EOT

  next = (
    local.account_id == null
    ? "Go back to azurerm 4, run `terraform apply -refresh-only`, and upgrade to 5.1.0 or later."
    : local.has_upgrade
    ? "Run `terraform apply -refresh-only`, which stores the new id."
    : "First try azurerm 5.1.0 or later, which converts the id itself. If you must stay on 5.0, patch, and run `terraform plan`."
  )

  locals {
    has_upgrade = version_in(provider.version, ">= 5.1.0")
    account_id = try(regex(
      "^(/subscriptions/[^/]+/resourceGroups/[^/]+/providers/Microsoft[.]Storage/storageAccounts/[^/]+)/blobServices/default/containers/[^/]+$",
      self.resource_manager_id,
    )[0], null)
  }

  match {
    providers = ["hashicorp/azurerm"]
    types     = ["azurerm_storage_container"]
    when      = version_in(provider.version, ">= 5.0.0") && try(strcontains(self.id, "://"), false)
  }

  edit {
    at  = [id]
    set = try("${local.account_id}/blobServices/default/containers/${self.name}", null)
  }

  edit {
    at            = [storage_account_id]
    allow_missing = true
    set           = local.account_id
  }

  edit {
    at     = [storage_account_name]
    remove = true
  }

  advise {
    when    = local.account_id == null
    because = "the state has no resource_manager_id from which the new id can be made"
  }

  advise {
    when    = local.has_upgrade
    because = "the state upgrade of azurerm ${provider.version} converts the id"
  }

  suspect {
    because      = "no real provider has shown this patch to work"
    until_proven = true
  }

  test "the id comes from resource_manager_id" {
    verdict          = "suspected"
    provider_version = "5.0.1"
    before = {
      id                  = "https://a.blob.core.windows.net/c", name = "c", storage_account_name = "a"
      resource_manager_id = "/subscriptions/s/resourceGroups/g/providers/Microsoft.Storage/storageAccounts/a/blobServices/default/containers/c"
    }
    after = {
      id                  = "/subscriptions/s/resourceGroups/g/providers/Microsoft.Storage/storageAccounts/a/blobServices/default/containers/c", name = "c"
      storage_account_id  = "/subscriptions/s/resourceGroups/g/providers/Microsoft.Storage/storageAccounts/a"
      resource_manager_id = "/subscriptions/s/resourceGroups/g/providers/Microsoft.Storage/storageAccounts/a/blobServices/default/containers/c"
    }
  }

  test "5.1.0 does it itself" {
    next_contains    = "which stores the new id"
    provider_version = "5.1.0"
    before = {
      id                  = "https://a.blob.core.windows.net/c", name = "c"
      resource_manager_id = "/subscriptions/s/resourceGroups/g/providers/Microsoft.Storage/storageAccounts/a/blobServices/default/containers/c"
    }
  }

  test "without resource_manager_id it needs a refresh first" {
    next_contains    = "Go back to azurerm 4"
    provider_version = "5.0.0"
    before           = { id = "https://a.blob.core.windows.net/c", name = "c" }
  }

  test "so it does with a malformed one" {
    next_contains    = "Go back to azurerm 4"
    provider_version = "5.0.0"
    before           = { id = "https://a.blob.core.windows.net/c", name = "c", resource_manager_id = "/subscriptions/s" }
  }

  test "the URL is right for azurerm 4" {
    provider_version = "4.74.0"
    before           = { id = "https://a.blob.core.windows.net/c", name = "c" }
  }
}
