migration "google-dead-types" {
  revision = 1
  summary  = "The google provider has dropped this type, and it has no successor"
  effect   = "lasting"
  phase    = "structure"
  subject  = "address"
  errors   = ["no schema available for … while reading state"]
  links    = ["https://github.com/hashicorp/terraform-provider-google/tree/main/website/docs/guides"]

  why = <<-EOT
    google 7 drops google_notebooks_location, which never worked. google 8 drops google_iap_brand and
    google_iap_client, whose API was shut down. A state that has one cannot be planned. The patch makes Terraform forget it.
  EOT

  caution = <<-EOT
    Delete the resource from the configuration first. The state may hold the only copy of a client's secret, so a
    client that has one is forgotten only when named. There is no finding unless the provider's version or its schema
    shows that the type is gone.
  EOT

  proven = <<-EOT
    It rests on the provider's upgrade guides, and no real provider has run it. It is suspected until `doctor` or
    --verify proves it in your directory.
  EOT

  next = (
    local.has_secret
    ? "If you still need the secret, save it first with `tfstate-fix show ADDRESS secret --reveal`. Then patch, and run `terraform plan`."
    : "Run `terraform plan`."
  )

  locals {
    dropped_in = resource.type == "google_notebooks_location" ? ">= 7.0.0" : ">= 8.0.0"
    is_dropped = known(has_type) ? !has_type : version_in(provider.version, local.dropped_in)
    has_secret = length(secret_attributes) > 0
  }

  needs "configuration" {
    when = local.is_dropped
  }

  match {
    providers = ["hashicorp/google", "hashicorp/google-beta"]
    types     = ["google_notebooks_location", "google_iap_brand", "google_iap_client"]
    when      = local.is_dropped
  }

  forget {}

  hold {
    when    = is_declared
    because = "the configuration still declares it. Delete its block first"
  }

  suspect {
    when            = local.has_secret
    because         = "the state may hold the only copy of the client's secret"
    only_when_named = true
  }

  suspect {
    because      = "no real provider has shown this patch to work"
    until_proven = true
  }

  test "it is forgotten" {
    verdict          = "suspected"
    provider_version = "7.0.0"
    config           = ""
    resources        = [{}]
    after_resources  = []
  }

  test "not while it is configured" {
    verdict          = "suspected"
    provider_version = "7.0.0"
    config           = "resource \"google_notebooks_location\" \"test\" {}"
    resources        = [{}]
  }

  test "a client's secret is to be saved first" {
    named            = false
    next_contains    = "--reveal"
    provider_version = "8.0.0"
    config           = ""
    resources        = [{ type = "google_iap_client" }]
    before           = { secret = "example" }
  }

  test "google 7 still has the brand" {
    provider_version = "7.33.0"
    config           = ""
    resources        = [{ type = "google_iap_brand" }]
  }
}
