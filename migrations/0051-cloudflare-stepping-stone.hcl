migration "cloudflare-stepping-stone" {
  revision = 1
  summary  = "cloudflare 5.19 takes this object of an early 5.x for one of version 4"
  effect   = "lasting"
  phase    = "values"
  subject  = "schema-version"
  links    = ["https://github.com/cloudflare/terraform-provider-cloudflare/blob/main/docs/guides/version-5-migration.md"]

  errors = [
    "Failed to upgrade resource state",
    "Unable to Read Previously Saved State for UpgradeResourceState",
    "Failed to unmarshal v4 … state",
  ]

  why = <<-EOT
    cloudflare 5.0 to 5.16 store schema version 0, as version 4 did. 5.17 and 5.18 raise it to 1, and 5.19 relies on
    that. For whoever has skipped them, the patch sets version 1, which is all that they do.
  EOT

  caution = <<-EOT
    A state of version 4 really needs the upgrade from 0. So an object must have an attribute that is new in version 5,
    and none of those that version 5 dropped. That tells for 15 of the types in the provider's guide. For the others,
    run `terraform apply` once with 5.18.
  EOT

  proven = <<-EOT
    It rests on the provider's source, and no real provider has run it. It is suspected until `doctor` or --verify
    proves it in your directory.
  EOT

  next = local.has_upgrade ? "Run `terraform apply -refresh-only` before you upgrade to cloudflare 5.19." : "Run `terraform plan`."

  locals {
    has_upgrade = version_in(provider.version, ">= 5.17.0, < 5.19.0")
    attributes = {
      cloudflare_account                       = { new = "settings", old = "enforce_twofactor" }
      cloudflare_certificate_pack              = { new = "status", old = "wait_for_active_status" }
      cloudflare_healthcheck                   = { new = "http_config", old = "method" }
      cloudflare_list                          = { new = "num_items", old = "item" }
      cloudflare_logpull_retention             = { new = "flag", old = "enabled" }
      cloudflare_notification_policy           = { new = "mechanisms", old = "email_integration" }
      cloudflare_pages_domain                  = { new = "domain_id", old = "domain" }
      cloudflare_queue                         = { new = "queue_name", old = "name" }
      cloudflare_r2_bucket                     = { new = "storage_class", old = null }
      cloudflare_tiered_cache                  = { new = "value", old = "cache_type" }
      cloudflare_turnstile_widget              = { new = "sitekey", old = null }
      cloudflare_workers_kv_namespace          = { new = "supports_url_encoding", old = null }
      cloudflare_zero_trust_tunnel_cloudflared = { new = "tunnel_secret", old = "secret" }
      cloudflare_zone                          = { new = "account", old = "account_id" }
      cloudflare_zone_dnssec                   = { new = "dnssec_multi_signer", old = null }
    }
    own = local.attributes[resource.type]
  }

  match {
    providers = ["cloudflare/cloudflare"]
    when      = field("schema_version") == 0 && version_in(provider.version, ">= 5.17.0")
    types = [
      "cloudflare_r2_bucket", "cloudflare_account", "cloudflare_certificate_pack", "cloudflare_healthcheck",
      "cloudflare_list", "cloudflare_logpull_retention", "cloudflare_notification_policy", "cloudflare_pages_domain",
      "cloudflare_queue", "cloudflare_tiered_cache", "cloudflare_turnstile_widget", "cloudflare_workers_kv_namespace",
      "cloudflare_zero_trust_tunnel_cloudflared", "cloudflare_zone", "cloudflare_zone_dnssec",
    ]
  }

  edit {
    field = schema_version
    set   = 1
  }

  rule_out {
    when    = !contains(keys(self), local.own.new) || contains(keys(self), local.own.old)
    because = "it has the attributes of version 4, which the provider's upgrade expects"
  }

  advise {
    when    = local.has_upgrade
    because = "the state upgrade of cloudflare ${provider.version} raises the version"
  }

  suspect {
    because      = "no real provider has shown this patch to work"
    until_proven = true
  }

  test "a bucket of version 5 gets version 1" {
    verdict          = "suspected"
    provider_version = "5.19.0"
    fields           = { schema_version = 0 }
    after_fields     = { schema_version = 1 }
    before           = { name = "a", storage_class = null }
  }

  test "a bucket of version 4 needs the upgrade" {
    provider_version = "5.19.0"
    fields           = { schema_version = 0 }
    before           = { name = "a", location = "WEUR" }
  }

  test "so does a queue with an attribute of version 4" {
    type             = "cloudflare_queue"
    provider_version = "5.22.0"
    fields           = { schema_version = 0 }
    before           = { name = "a", queue_name = "a" }
  }

  test "5.18 does it itself" {
    next_contains    = "before you upgrade"
    provider_version = "5.18.0"
    fields           = { schema_version = 0 }
    before           = { name = "a", storage_class = "Standard" }
  }

  test "it is right for 5.16" {
    provider_version = "5.16.0"
    fields           = { schema_version = 0 }
    before           = { name = "a", storage_class = "Standard" }
  }
}
