migration "aks-stale-start-date" {
  revision = 2
  summary  = "A maintenance window starts in the past"
  effect   = "until-refresh"
  phase    = "values"
  symptom  = "Azure answers 400 when you change a maintenance window"
  errors   = ["startDate … is before the current time"]
  links    = ["https://github.com/hashicorp/terraform-provider-azurerm/pull/23985"]

  why = <<-EOT
    azurerm 3.63.0 to 3.83.x copies start_date from Azure and sends it again when the window changes.
    Azure answers 400, because the date is past. With the date cleared, none is sent.
    A past date is normal on a healthy cluster, so only the provider version confirms the fault.
  EOT

  caution = <<-EOT
    If your configuration sets the date, clearing it only makes a diff, so that is ruled out. Where a configuration
    is there and cannot tell, it stays suspected.
  EOT

  proven = <<-EOT
    After the patch, `apply -refresh=false` sends no date to a mock of Azure. That ran on azurerm 4.74.0, since no
    affected build can be installed; Azure's refusal of a past date rests on the reports.
  EOT

  next = <<-EOT
    Apply your change to the window with `terraform apply -refresh=false`, or upgrade azurerm to 3.84.0
    or later.%{if !known(configured)} If your configuration sets start_date, change it there instead.%{endif}
  EOT

  match {
    providers = ["hashicorp/azurerm"]
    types     = ["azurerm_kubernetes_cluster"]
    versions  = ">= 3.63.0, < 3.84.0"
  }

  # Never a future date: it would be sent to Azure and put maintenance off.
  edit {
    at   = [maintenance_window_auto_upgrade[*].start_date, maintenance_window_node_os[*].start_date]
    when = try(timecmp(it, now) < 0, false)
    set  = ""
  }

  # With no configuration and no plan, the provider version decides.
  rule_out {
    when    = has_configuration && configured != null && configured != ""
    because = "the configuration sets ${path}, so clearing it would only make a diff; change it there"
  }

  test "each window is judged on its own" {
    encoding         = "both"
    now              = "2024-01-01T00:00:00Z"
    provider_version = "3.67.0"
    verdict          = "confirmed"
    before = {
      maintenance_window_auto_upgrade = [{ start_date = "2023-07-14T00:00:00Z" }]
      maintenance_window_node_os      = [{ start_date = "2024-07-14T00:00:00Z" }]
    }
    after = {
      maintenance_window_auto_upgrade = [{ start_date = "" }]
      maintenance_window_node_os      = [{ start_date = "2024-07-14T00:00:00Z" }]
    }
  }

  test "with no provider version it is suspected" {
    now     = "2024-01-01T00:00:00Z"
    verdict = "suspected"
    before  = { maintenance_window_node_os = [{ start_date = "2023-07-14T00:00:00Z" }] }
    after   = { maintenance_window_node_os = [{ start_date = "" }] }
  }

  test "a fixed provider rules it out" {
    now              = "2024-01-01T00:00:00Z"
    provider_version = "3.84.0"
    before           = { maintenance_window_node_os = [{ start_date = "2023-07-14T00:00:00Z" }] }
  }

  test "a window whose date is configured is left alone" {
    provider_version = "3.67.0"
    verdict          = "confirmed"
    config           = <<-EOT
      maintenance_window_auto_upgrade { start_date = "2023-07-14T00:00:00Z" }
      dynamic "maintenance_window_node_os" {
        for_each = var.windows
        content { duration = 4 }
      }
    EOT
    before = {
      maintenance_window_auto_upgrade = [{ start_date = "2023-07-14T00:00:00Z" }]
      maintenance_window_node_os      = [{ start_date = "2023-07-14T00:00:00Z" }]
    }
    after = {
      maintenance_window_auto_upgrade = [{ start_date = "2023-07-14T00:00:00Z" }]
      maintenance_window_node_os      = [{ start_date = "" }]
    }
  }

  test "a date from a variable may be configured" {
    provider_version = "3.67.0"
    verdict          = "suspected"
    config           = "maintenance_window_node_os { start_date = var.start }"
    before           = { maintenance_window_node_os = [{ start_date = "2023-07-14T00:00:00Z" }] }
    after            = { maintenance_window_node_os = [{ start_date = "" }] }
  }

  test "no date is no fault" {
    encoding         = "both"
    provider_version = "3.67.0"
    before = {
      maintenance_window_auto_upgrade = [{ start_date = null }]
      maintenance_window_node_os      = [{ start_date = "" }]
    }
  }
}
