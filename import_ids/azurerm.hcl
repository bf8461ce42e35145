# Import ids of Azure resources, from the documentation of the hashicorp/azurerm provider.

import_id "azurerm_application_gateway" {
  form = "/subscriptions/ID/resourceGroups/GROUP/providers/Microsoft.Network/applicationGateways/NAME"
  data "azurerm_client_config" {}
  id = "/subscriptions/${data.subscription_id}/resourceGroups/${self.resource_group_name}/providers/Microsoft.Network/applicationGateways/${self.name}"
}

import_id "azurerm_application_insights" {
  form = "/subscriptions/ID/resourceGroups/GROUP/providers/Microsoft.Insights/components/NAME"
  data "azurerm_client_config" {}
  id = "/subscriptions/${data.subscription_id}/resourceGroups/${self.resource_group_name}/providers/Microsoft.Insights/components/${self.name}"
}

import_id "azurerm_cdn_frontdoor_profile" {
  form = "/subscriptions/ID/resourceGroups/GROUP/providers/Microsoft.Cdn/profiles/NAME"
  data "azurerm_client_config" {}
  id = "/subscriptions/${data.subscription_id}/resourceGroups/${self.resource_group_name}/providers/Microsoft.Cdn/profiles/${self.name}"
}

import_id "azurerm_container_app" {
  form = "/subscriptions/ID/resourceGroups/GROUP/providers/Microsoft.App/containerApps/NAME"
  data "azurerm_client_config" {}
  id = "/subscriptions/${data.subscription_id}/resourceGroups/${self.resource_group_name}/providers/Microsoft.App/containerApps/${self.name}"
}

import_id "azurerm_container_app_environment" {
  form = "/subscriptions/ID/resourceGroups/GROUP/providers/Microsoft.App/managedEnvironments/NAME"
  data "azurerm_client_config" {}
  id = "/subscriptions/${data.subscription_id}/resourceGroups/${self.resource_group_name}/providers/Microsoft.App/managedEnvironments/${self.name}"
}

import_id "azurerm_container_registry" {
  form = "/subscriptions/ID/resourceGroups/GROUP/providers/Microsoft.ContainerRegistry/registries/NAME"
  data "azurerm_client_config" {}
  id = "/subscriptions/${data.subscription_id}/resourceGroups/${self.resource_group_name}/providers/Microsoft.ContainerRegistry/registries/${self.name}"
}

import_id "azurerm_cosmosdb_account" {
  form = "/subscriptions/ID/resourceGroups/GROUP/providers/Microsoft.DocumentDB/databaseAccounts/NAME"
  data "azurerm_client_config" {}
  id = "/subscriptions/${data.subscription_id}/resourceGroups/${self.resource_group_name}/providers/Microsoft.DocumentDB/databaseAccounts/${self.name}"
}

import_id "azurerm_data_factory" {
  form = "/subscriptions/ID/resourceGroups/GROUP/providers/Microsoft.DataFactory/factories/NAME"
  data "azurerm_client_config" {}
  id = "/subscriptions/${data.subscription_id}/resourceGroups/${self.resource_group_name}/providers/Microsoft.DataFactory/factories/${self.name}"
}

import_id "azurerm_dns_a_record" {
  form = "/subscriptions/ID/resourceGroups/GROUP/providers/Microsoft.Network/dnsZones/ZONE/A/NAME"
  data "azurerm_client_config" {}
  id = "/subscriptions/${data.subscription_id}/resourceGroups/${self.resource_group_name}/providers/Microsoft.Network/dnsZones/${self.zone_name}/A/${self.name}"
}

import_id "azurerm_dns_cname_record" {
  form = "/subscriptions/ID/resourceGroups/GROUP/providers/Microsoft.Network/dnsZones/ZONE/CNAME/NAME"
  data "azurerm_client_config" {}
  id = "/subscriptions/${data.subscription_id}/resourceGroups/${self.resource_group_name}/providers/Microsoft.Network/dnsZones/${self.zone_name}/CNAME/${self.name}"
}

import_id "azurerm_dns_zone" {
  form = "/subscriptions/ID/resourceGroups/GROUP/providers/Microsoft.Network/dnsZones/NAME"
  data "azurerm_client_config" {}
  id = "/subscriptions/${data.subscription_id}/resourceGroups/${self.resource_group_name}/providers/Microsoft.Network/dnsZones/${self.name}"
}

import_id "azurerm_eventhub_namespace" {
  form = "/subscriptions/ID/resourceGroups/GROUP/providers/Microsoft.EventHub/namespaces/NAME"
  data "azurerm_client_config" {}
  id = "/subscriptions/${data.subscription_id}/resourceGroups/${self.resource_group_name}/providers/Microsoft.EventHub/namespaces/${self.name}"
}

import_id "azurerm_frontdoor" {
  form = "/subscriptions/ID/resourceGroups/GROUP/providers/Microsoft.Network/frontDoors/NAME"
  data "azurerm_client_config" {}
  id = "/subscriptions/${data.subscription_id}/resourceGroups/${self.resource_group_name}/providers/Microsoft.Network/frontDoors/${self.name}"
}

import_id "azurerm_key_vault" {
  form = "/subscriptions/ID/resourceGroups/GROUP/providers/Microsoft.KeyVault/vaults/NAME"
  data "azurerm_client_config" {}
  id = "/subscriptions/${data.subscription_id}/resourceGroups/${self.resource_group_name}/providers/Microsoft.KeyVault/vaults/${self.name}"
}

import_id "azurerm_key_vault_access_policy" {
  form = "VAULT_ID/objectId/OBJECT_ID[/applicationId/APPLICATION_ID]"
  id   = "${self.key_vault_id}/objectId/${join("/applicationId/", compact([self.object_id, self.application_id]))}"
}

import_id "azurerm_key_vault_certificate" {
  form = "https://VAULT.vault.azure.net/certificates/NAME/VERSION"
}

import_id "azurerm_key_vault_key" {
  form = "https://VAULT.vault.azure.net/keys/NAME/VERSION"
}

import_id "azurerm_key_vault_secret" {
  form = "https://VAULT.vault.azure.net/secrets/NAME/VERSION"
  data "azurerm_key_vault_secret" {
    name         = self.name
    key_vault_id = self.key_vault_id
  }
  id = data.id
}

import_id "azurerm_kubernetes_cluster" {
  form = "/subscriptions/ID/resourceGroups/GROUP/providers/Microsoft.ContainerService/managedClusters/NAME"
  data "azurerm_client_config" {}
  id = "/subscriptions/${data.subscription_id}/resourceGroups/${self.resource_group_name}/providers/Microsoft.ContainerService/managedClusters/${self.name}"
}

import_id "azurerm_kubernetes_cluster_node_pool" {
  form = "CLUSTER_ID/agentPools/NAME"
  id   = "${self.kubernetes_cluster_id}/agentPools/${self.name}"
}

import_id "azurerm_lb" {
  form = "/subscriptions/ID/resourceGroups/GROUP/providers/Microsoft.Network/loadBalancers/NAME"
  data "azurerm_client_config" {}
  id = "/subscriptions/${data.subscription_id}/resourceGroups/${self.resource_group_name}/providers/Microsoft.Network/loadBalancers/${self.name}"
}

import_id "azurerm_linux_function_app" {
  also = ["azurerm_windows_function_app"]
  form = "/subscriptions/ID/resourceGroups/GROUP/providers/Microsoft.Web/sites/NAME"
  data "azurerm_client_config" {}
  id = "/subscriptions/${data.subscription_id}/resourceGroups/${self.resource_group_name}/providers/Microsoft.Web/sites/${self.name}"
}

import_id "azurerm_linux_virtual_machine" {
  also = ["azurerm_windows_virtual_machine"]
  form = "/subscriptions/ID/resourceGroups/GROUP/providers/Microsoft.Compute/virtualMachines/NAME"
  data "azurerm_client_config" {}
  id = "/subscriptions/${data.subscription_id}/resourceGroups/${self.resource_group_name}/providers/Microsoft.Compute/virtualMachines/${self.name}"
}

import_id "azurerm_linux_web_app" {
  also = ["azurerm_windows_web_app"]
  form = "/subscriptions/ID/resourceGroups/GROUP/providers/Microsoft.Web/sites/NAME"
  data "azurerm_client_config" {}
  id = "/subscriptions/${data.subscription_id}/resourceGroups/${self.resource_group_name}/providers/Microsoft.Web/sites/${self.name}"
}

import_id "azurerm_log_analytics_workspace" {
  form = "/subscriptions/ID/resourceGroups/GROUP/providers/Microsoft.OperationalInsights/workspaces/NAME"
  data "azurerm_client_config" {}
  id = "/subscriptions/${data.subscription_id}/resourceGroups/${self.resource_group_name}/providers/Microsoft.OperationalInsights/workspaces/${self.name}"
}

import_id "azurerm_managed_disk" {
  form = "/subscriptions/ID/resourceGroups/GROUP/providers/Microsoft.Compute/disks/NAME"
  data "azurerm_client_config" {}
  id = "/subscriptions/${data.subscription_id}/resourceGroups/${self.resource_group_name}/providers/Microsoft.Compute/disks/${self.name}"
}

import_id "azurerm_monitor_action_group" {
  form = "/subscriptions/ID/resourceGroups/GROUP/providers/Microsoft.Insights/actionGroups/NAME"
  data "azurerm_client_config" {}
  id = "/subscriptions/${data.subscription_id}/resourceGroups/${self.resource_group_name}/providers/Microsoft.Insights/actionGroups/${self.name}"
}

import_id "azurerm_monitor_diagnostic_setting" {
  form = "TARGET_ID|NAME"
  id   = "${self.target_resource_id}|${self.name}"
}

import_id "azurerm_mssql_database" {
  form = "SERVER_ID/databases/NAME"
  id   = "${self.server_id}/databases/${self.name}"
}

import_id "azurerm_mssql_server" {
  form = "/subscriptions/ID/resourceGroups/GROUP/providers/Microsoft.Sql/servers/NAME"
  data "azurerm_client_config" {}
  id = "/subscriptions/${data.subscription_id}/resourceGroups/${self.resource_group_name}/providers/Microsoft.Sql/servers/${self.name}"
}

import_id "azurerm_mysql_flexible_server" {
  form = "/subscriptions/ID/resourceGroups/GROUP/providers/Microsoft.DBforMySQL/flexibleServers/NAME"
  data "azurerm_client_config" {}
  id = "/subscriptions/${data.subscription_id}/resourceGroups/${self.resource_group_name}/providers/Microsoft.DBforMySQL/flexibleServers/${self.name}"
}

import_id "azurerm_nat_gateway" {
  form = "/subscriptions/ID/resourceGroups/GROUP/providers/Microsoft.Network/natGateways/NAME"
  data "azurerm_client_config" {}
  id = "/subscriptions/${data.subscription_id}/resourceGroups/${self.resource_group_name}/providers/Microsoft.Network/natGateways/${self.name}"
}

import_id "azurerm_network_interface" {
  form = "/subscriptions/ID/resourceGroups/GROUP/providers/Microsoft.Network/networkInterfaces/NAME"
  data "azurerm_client_config" {}
  id = "/subscriptions/${data.subscription_id}/resourceGroups/${self.resource_group_name}/providers/Microsoft.Network/networkInterfaces/${self.name}"
}

import_id "azurerm_network_security_group" {
  form = "/subscriptions/ID/resourceGroups/GROUP/providers/Microsoft.Network/networkSecurityGroups/NAME"
  data "azurerm_client_config" {}
  id = "/subscriptions/${data.subscription_id}/resourceGroups/${self.resource_group_name}/providers/Microsoft.Network/networkSecurityGroups/${self.name}"
}

import_id "azurerm_network_security_rule" {
  form = "/subscriptions/ID/resourceGroups/GROUP/providers/Microsoft.Network/networkSecurityGroups/SECURITY_GROUP/securityRules/NAME"
  data "azurerm_client_config" {}
  id = "/subscriptions/${data.subscription_id}/resourceGroups/${self.resource_group_name}/providers/Microsoft.Network/networkSecurityGroups/${self.network_security_group_name}/securityRules/${self.name}"
}

import_id "azurerm_postgresql_flexible_server" {
  form = "/subscriptions/ID/resourceGroups/GROUP/providers/Microsoft.DBforPostgreSQL/flexibleServers/NAME"
  data "azurerm_client_config" {}
  id = "/subscriptions/${data.subscription_id}/resourceGroups/${self.resource_group_name}/providers/Microsoft.DBforPostgreSQL/flexibleServers/${self.name}"
}

import_id "azurerm_postgresql_flexible_server_database" {
  form = "SERVER_ID/databases/NAME"
  id   = "${self.server_id}/databases/${self.name}"
}

import_id "azurerm_private_dns_a_record" {
  form = "/subscriptions/ID/resourceGroups/GROUP/providers/Microsoft.Network/privateDnsZones/ZONE/A/NAME"
  data "azurerm_client_config" {}
  id = "/subscriptions/${data.subscription_id}/resourceGroups/${self.resource_group_name}/providers/Microsoft.Network/privateDnsZones/${self.zone_name}/A/${self.name}"
}

import_id "azurerm_private_dns_zone" {
  form = "/subscriptions/ID/resourceGroups/GROUP/providers/Microsoft.Network/privateDnsZones/NAME"
  data "azurerm_client_config" {}
  id = "/subscriptions/${data.subscription_id}/resourceGroups/${self.resource_group_name}/providers/Microsoft.Network/privateDnsZones/${self.name}"
}

import_id "azurerm_private_dns_zone_virtual_network_link" {
  form = "/subscriptions/ID/resourceGroups/GROUP/providers/Microsoft.Network/privateDnsZones/ZONE/virtualNetworkLinks/NAME"
  data "azurerm_client_config" {}
  id = "/subscriptions/${data.subscription_id}/resourceGroups/${self.resource_group_name}/providers/Microsoft.Network/privateDnsZones/${self.private_dns_zone_name}/virtualNetworkLinks/${self.name}"
}

import_id "azurerm_private_endpoint" {
  form = "/subscriptions/ID/resourceGroups/GROUP/providers/Microsoft.Network/privateEndpoints/NAME"
  data "azurerm_client_config" {}
  id = "/subscriptions/${data.subscription_id}/resourceGroups/${self.resource_group_name}/providers/Microsoft.Network/privateEndpoints/${self.name}"
}

import_id "azurerm_public_ip" {
  form = "/subscriptions/ID/resourceGroups/GROUP/providers/Microsoft.Network/publicIPAddresses/NAME"
  data "azurerm_client_config" {}
  id = "/subscriptions/${data.subscription_id}/resourceGroups/${self.resource_group_name}/providers/Microsoft.Network/publicIPAddresses/${self.name}"
}

import_id "azurerm_redis_cache" {
  form = "/subscriptions/ID/resourceGroups/GROUP/providers/Microsoft.Cache/redis/NAME"
  data "azurerm_client_config" {}
  id = "/subscriptions/${data.subscription_id}/resourceGroups/${self.resource_group_name}/providers/Microsoft.Cache/redis/${self.name}"
}

import_id "azurerm_resource_group" {
  form = "/subscriptions/ID/resourceGroups/NAME"
  data "azurerm_client_config" {}
  id = "/subscriptions/${data.subscription_id}/resourceGroups/${self.name}"
}

import_id "azurerm_role_assignment" {
  form = "SCOPE/providers/Microsoft.Authorization/roleAssignments/UUID"
  id   = "${trimsuffix(self.scope, "/")}/providers/Microsoft.Authorization/roleAssignments/${self.name}"
}

import_id "azurerm_role_definition" {
  form = "DEFINITION_ID|SCOPE"
}

import_id "azurerm_route" {
  form = "/subscriptions/ID/resourceGroups/GROUP/providers/Microsoft.Network/routeTables/TABLE/routes/NAME"
  data "azurerm_client_config" {}
  id = "/subscriptions/${data.subscription_id}/resourceGroups/${self.resource_group_name}/providers/Microsoft.Network/routeTables/${self.route_table_name}/routes/${self.name}"
}

import_id "azurerm_route_table" {
  form = "/subscriptions/ID/resourceGroups/GROUP/providers/Microsoft.Network/routeTables/NAME"
  data "azurerm_client_config" {}
  id = "/subscriptions/${data.subscription_id}/resourceGroups/${self.resource_group_name}/providers/Microsoft.Network/routeTables/${self.name}"
}

import_id "azurerm_service_plan" {
  form = "/subscriptions/ID/resourceGroups/GROUP/providers/Microsoft.Web/serverFarms/NAME"
  data "azurerm_client_config" {}
  id = "/subscriptions/${data.subscription_id}/resourceGroups/${self.resource_group_name}/providers/Microsoft.Web/serverFarms/${self.name}"
}

import_id "azurerm_servicebus_namespace" {
  form = "/subscriptions/ID/resourceGroups/GROUP/providers/Microsoft.ServiceBus/namespaces/NAME"
  data "azurerm_client_config" {}
  id = "/subscriptions/${data.subscription_id}/resourceGroups/${self.resource_group_name}/providers/Microsoft.ServiceBus/namespaces/${self.name}"
}

import_id "azurerm_servicebus_queue" {
  form = "NAMESPACE_ID/queues/NAME"
  id   = "${self.namespace_id}/queues/${self.name}"
}

import_id "azurerm_servicebus_topic" {
  form = "NAMESPACE_ID/topics/NAME"
  id   = "${self.namespace_id}/topics/${self.name}"
}

import_id "azurerm_storage_account" {
  form = "/subscriptions/ID/resourceGroups/GROUP/providers/Microsoft.Storage/storageAccounts/NAME"
  data "azurerm_client_config" {}
  id = "/subscriptions/${data.subscription_id}/resourceGroups/${self.resource_group_name}/providers/Microsoft.Storage/storageAccounts/${self.name}"
}

import_id "azurerm_storage_container" {
  form = "ACCOUNT_ID/blobServices/default/containers/NAME"
  id   = "${self.storage_account_id}/blobServices/default/containers/${self.name}"
}

import_id "azurerm_subnet" {
  form = "/subscriptions/ID/resourceGroups/GROUP/providers/Microsoft.Network/virtualNetworks/NETWORK/subnets/NAME"
  data "azurerm_client_config" {}
  id = "/subscriptions/${data.subscription_id}/resourceGroups/${self.resource_group_name}/providers/Microsoft.Network/virtualNetworks/${self.virtual_network_name}/subnets/${self.name}"
}

import_id "azurerm_subnet_nat_gateway_association" {
  form = "SUBNET_ID"
  id   = self.subnet_id
}

import_id "azurerm_subnet_network_security_group_association" {
  form = "SUBNET_ID"
  id   = self.subnet_id
}

import_id "azurerm_subnet_route_table_association" {
  form = "SUBNET_ID"
  id   = self.subnet_id
}

import_id "azurerm_user_assigned_identity" {
  form = "/subscriptions/ID/resourceGroups/GROUP/providers/Microsoft.ManagedIdentity/userAssignedIdentities/NAME"
  data "azurerm_client_config" {}
  id = "/subscriptions/${data.subscription_id}/resourceGroups/${self.resource_group_name}/providers/Microsoft.ManagedIdentity/userAssignedIdentities/${self.name}"
}

import_id "azurerm_virtual_network" {
  form = "/subscriptions/ID/resourceGroups/GROUP/providers/Microsoft.Network/virtualNetworks/NAME"
  data "azurerm_client_config" {}
  id = "/subscriptions/${data.subscription_id}/resourceGroups/${self.resource_group_name}/providers/Microsoft.Network/virtualNetworks/${self.name}"
}

import_id "azurerm_virtual_network_peering" {
  form = "/subscriptions/ID/resourceGroups/GROUP/providers/Microsoft.Network/virtualNetworks/NETWORK/virtualNetworkPeerings/NAME"
  data "azurerm_client_config" {}
  id = "/subscriptions/${data.subscription_id}/resourceGroups/${self.resource_group_name}/providers/Microsoft.Network/virtualNetworks/${self.virtual_network_name}/virtualNetworkPeerings/${self.name}"
}
